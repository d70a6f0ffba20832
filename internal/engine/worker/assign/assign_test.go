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
	tasks := []Task{{Name: "t", Owner: "b"}, {Name: "u", Owner: "b"}}
	for members, stops := range []int{0, 1} {
		view := View{Members: []string{"a", "b", "c"}[:members+2], Tasks: tasks, Running: func(string) bool { return true }}
		if got := machine.Step(view).Stop; len(got) != stops {
			t.Errorf("with members %v: it stops %v, want %d tasks", view.Members, got, stops)
		}
	}
}

// A world is a store and workers whose views are stale and whose moves take time.
type world struct {
	random  *rand.Rand
	now     time.Time
	owners  map[string]string // by task
	workers map[string]*simulated
	joined  int
	handed  int
}

type simulated struct {
	machine   *Machine
	view      *View
	acquiring []string
	running   map[string]bool // true while the task is being handed over
}

func (w *world) join() {
	name := fmt.Sprint("w", w.joined)
	w.joined++
	w.workers[name] = &simulated{machine: NewMachine(name, 5*time.Second), running: map[string]bool{}}
}

func (w *world) lapse(name string) {
	delete(w.workers, name)
	for task, owner := range w.owners {
		if owner == name {
			w.owners[task] = ""
		}
	}
}

// step lets a random worker take a view, act on the one it took, or finish its moves.
func (w *world) step() {
	w.now = w.now.Add(10 * time.Millisecond)
	members := slices.Sorted(maps.Keys(w.workers))
	name := members[w.random.IntN(len(members))]
	switch s := w.workers[name]; {
	case s.view == nil:
		started := slices.Concat(slices.Collect(maps.Keys(s.running)), s.acquiring)
		s.view = &View{Now: w.now, Members: members, Running: func(task string) bool { return slices.Contains(started, task) }}
		for _, task := range slices.Sorted(maps.Keys(w.owners)) {
			s.view.Tasks = append(s.view.Tasks, Task{task, task[:1], w.owners[task]})
		}
	case w.random.IntN(2) == 0:
		moves := s.machine.Step(*s.view)
		s.view = nil
		for _, task := range moves.Stop {
			if _, runs := s.running[task]; runs {
				s.running[task] = true
			}
		}
		s.acquiring = append(s.acquiring, moves.Start...)
	default:
		for _, task := range s.acquiring {
			if owner := w.owners[task]; owner == "" || owner == name {
				w.owners[task], s.running[task] = name, false
			}
		}
		s.acquiring = nil
		for task, stopping := range s.running {
			if stopping {
				delete(s.running, task)
				w.owners[task] = ""
				w.handed++
			}
		}
	}
}

func TestAnyScheduleSettlesEvenlyAndThenStaysStill(t *testing.T) {
	for seed := range uint64(100) {
		w := &world{random: rand.New(rand.NewPCG(seed, 1)), owners: map[string]string{}, workers: map[string]*simulated{}}
		for _, task := range slices.Concat(names("a", 1+w.random.IntN(12)), names("b", w.random.IntN(12))) {
			w.owners[task] = ""
		}
		for range 15 {
			if members := slices.Sorted(maps.Keys(w.workers)); len(members) < 2 || w.random.IntN(2) == 0 {
				w.join()
			} else {
				w.lapse(members[w.random.IntN(len(members))])
			}
			for range w.random.IntN(30) {
				w.step()
			}
		}
		for range 450 { // less than a lease, so that no task is taken for being overdue
			w.step()
		}
		settled, handed := maps.Clone(w.owners), w.handed
		for range 300 {
			w.step()
		}
		if !maps.Equal(w.owners, settled) || w.handed != handed {
			t.Fatalf("seed %d: tasks still move", seed)
		}
		loads := map[string]map[string]int{"a": {}, "b": {}}
		for task, owner := range w.owners {
			if s := w.workers[owner]; s == nil || s.running[task] {
				t.Fatalf("seed %d: task %s does not run", seed, task)
			}
			loads[task[:1]][owner]++
		}
		for kind, load := range loads {
			for a := range w.workers {
				for b := range w.workers {
					if load[a] > load[b]+1 {
						t.Fatalf("seed %d: tasks of kind %s are spread as %v", seed, kind, load)
					}
				}
			}
		}
	}
}
