package assign

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func names(prefix string, n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprint(prefix, i)
	}
	return all
}

// fewestMoves counts the owned tasks that any even plan must move.
func fewestMoves(members []string, tasks []Task) (moves int) {
	share, spare := len(tasks)/len(members), len(tasks)%len(members)
	for _, member := range members {
		held := 0
		for _, task := range tasks {
			if task.Owner == member {
				held++
			}
		}
		if held > share && spare > 0 {
			held, spare = held-1, spare-1
		}
		moves += max(held-share, 0)
	}
	return moves
}

func TestAPlanIsEvenStickyAndTheSameInAnyOrder(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		members := names("m", 1+random.IntN(6))
		owners := append(names("m", random.IntN(8)), "")
		var tasks []Task
		for _, name := range names("t", random.IntN(40)) {
			tasks = append(tasks, Task{name, fmt.Sprint(random.IntN(2)), owners[random.IntN(len(owners))]})
		}
		plan := Plan(members, tasks)
		for _, kind := range []string{"0", "1"} {
			ofKind := slices.DeleteFunc(slices.Clone(tasks), func(task Task) bool { return task.Kind != kind })
			loads, moves := make([]int, len(members)), 0
			for _, task := range ofKind {
				loads[slices.Index(members, plan[task.Name])]++
				if slices.Contains(members, task.Owner) && plan[task.Name] != task.Owner {
					moves++
				}
			}
			if slices.Max(loads)-slices.Min(loads) > 1 || moves != fewestMoves(members, ofKind) {
				t.Fatalf("seed %d: loads %v with %d moves, want even ones with %d", seed, loads, moves, fewestMoves(members, ofKind))
			}
		}
		random.Shuffle(len(tasks), func(i, j int) { tasks[i], tasks[j] = tasks[j], tasks[i] })
		slices.Reverse(members)
		if !maps.Equal(Plan(members, tasks), plan) {
			t.Fatalf("seed %d: the plan depends on the order of its inputs", seed)
		}
	}
}

func TestATaskThatNobodyTakesIsTakenAfterALease(t *testing.T) {
	machine, now := NewMachine("b", 5*time.Second), time.Unix(0, 0)
	for elapsed, want := range [][]string{5: {"t"}} {
		view := View{Now: now.Add(time.Duration(elapsed) * time.Second), Members: []string{"a", "b"}, Tasks: []Task{{Name: "t"}}, Running: func(string) bool { return false }}
		if got := machine.Step(view).Start; !slices.Equal(got, want) {
			t.Fatalf("after %d s: got %v, want %v", elapsed, got, want)
		}
	}
}
