package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// The jobs in the folder size read numbered orders, each with an id of its own. The flag -n counts them.

// orderNumbers yields each in turn, and after every tenth an earlier one again.
func orderNumbers(yield func(int) bool) {
	for n := range *count {
		if !yield(n) || n%10 == 9 && !yield(int(mix(uint64(n))%uint64(n))) {
			return
		}
	}
}

// mix is one step of splitmix64, as the peers have it.
func mix(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// writeOrders makes the files. Ids are in no order, so neighbours share nothing that would flatter their size.
func writeOrders(context.Context) error {
	write := func(name string, numbers iter.Seq[int], rest string) error {
		file, err := os.Create(filepath.Join(*eventsFile, name))
		if err != nil {
			return err
		}
		out, newest := bufio.NewWriterSize(file, 1<<20), 0
		for n := range numbers {
			newest = max(newest, n)
			fmt.Fprintf(out, `{"id":"%016x","n":%d,"ts":%d%s}`+"\n", mix(uint64(n)), n, 1_767_225_600_000+newest, rest)
		}
		return errors.Join(out.Flush(), file.Sync(), file.Close())
	}
	err := errors.Join(os.MkdirAll(*eventsFile, 0o755), write("orders.jsonl", orderNumbers, ""))
	if *jobName != "join" {
		return err
	}
	return errors.Join(err, write("details.jsonl", func(yield func(int) bool) {
		for n := 0; n < *count && yield(n); {
			n++
		}
	}, `,"customer":"Wang Xiaoming","city":"Hangzhou","method":"card","status":"paid","cents":1990`))
}

// checkOrders reads a job's output. A join has a row for each line, and the others one for each order.
func checkOrders(out string) error {
	missing := make([]int8, *count)
	for n := range orderNumbers {
		if *jobName != "deduplicate" || missing[n] == 0 {
			missing[n]++
		}
	}
	err := filepath.WalkDir(out, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".jsonl") || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		for lines.Scan() {
			row := struct{ N, Orders int }{Orders: 1}
			if err := json.Unmarshal(lines.Bytes(), &row); err != nil {
				return err
			}
			n := row.N / row.Orders
			if missing[n] -= int8(row.Orders); row.N%row.Orders != 0 || *jobName == "aggregate" && missing[n] != 0 {
				return fmt.Errorf("the row %s is wrong or repeated", lines.Bytes())
			}
		}
		return lines.Err()
	})
	for n := 0; n < len(missing) && err == nil; n++ {
		if missing[n] != 0 {
			err = fmt.Errorf("the output lacks order %d %d times", n, missing[n])
		}
	}
	return err
}

func sizeJobPath() string { return "benchmarks/workloads/size/" + *jobName + ".yaml" }

// sizeJob runs one of those jobs as it stands.
func sizeJob(ctx context.Context, folder string) error {
	out, err := runJobFile(ctx, sizeJobPath(), folder, "IN="+*eventsFile)
	if err != nil {
		return err
	}
	return checkOrders(out)
}
