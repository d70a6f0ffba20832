// Package assign decides which worker runs which task. It does no I/O and reads no clock.
package assign

import (
	"cmp"
	"maps"
	"slices"
)

// A Task is a unit of work that is not yet done.
type Task struct {
	Name string
	// Kind groups tasks of like weight. Each kind is spread evenly.
	Kind string
	// Owner is the member that holds the task now, or empty.
	Owner string
}

// Plan returns each task's member. It is even within each kind and moves as few tasks as it can. The
// order of its inputs makes no difference, so every worker that sees the same view has the same plan.
func Plan(members []string, tasks []Task) map[string]string {
	plan := make(map[string]string, len(tasks))
	if len(members) == 0 {
		return plan
	}
	kinds := map[string][]Task{}
	for _, task := range tasks {
		kinds[task.Kind] = append(kinds[task.Kind], task)
	}
	load := map[string]int{}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		spread(members, kinds[kind], plan, load)
	}
	return plan
}

func spread(members []string, tasks []Task, plan map[string]string, load map[string]int) {
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Compare(a.Name, b.Name) })
	share, spare := len(tasks)/len(members), len(tasks)%len(members)
	held := map[string]int{}
	for _, task := range tasks {
		held[task.Owner]++
	}
	// The spare tasks go to members that would otherwise give one up, and then to the least loaded.
	ranked := slices.SortedFunc(slices.Values(members), func(a, b string) int {
		return cmp.Or(cmp.Compare(max(min(held[b], share+1), share), max(min(held[a], share+1), share)),
			cmp.Compare(load[a], load[b]), cmp.Compare(a, b))
	})
	room := map[string]int{}
	for i, member := range ranked {
		room[member] = share
		if i < spare {
			room[member]++
		}
		load[member] += room[member]
	}
	var loose []Task
	for _, task := range tasks {
		if room[task.Owner] > 0 {
			room[task.Owner]--
			plan[task.Name] = task.Owner
		} else {
			loose = append(loose, task)
		}
	}
	for _, member := range ranked {
		for _, task := range loose[:room[member]] {
			plan[task.Name] = member
		}
		loose = loose[room[member]:]
	}
}
