package state

import "fmt"

// A Chain is what a log holds of one key group: its last snapshot, and the changes since.
type Chain struct {
	sections [][]byte
	// segment and size are those of the snapshot.
	segment, size int
}

// Chains are saved state that has not been decoded, by stage. They can move between tasks as they are.
type Chains map[string]*[Groups]Chain

// Add takes in the contents of a log's segments, in order. It refers to their bytes.
func (c Chains) Add(contents [][]byte) error {
	for i, content := range contents {
		for r := (Reader{Data: content}); r.More(); {
			before := len(r.Data)
			name, header, data := r.Bytes(), r.Uint(), r.Bytes()
			if r.Err != nil || header>>1 >= Groups {
				return errMalformed
			}
			if c[string(name)] == nil {
				c[string(name)] = new([Groups]Chain)
			}
			chain := &c[string(name)][header>>1]
			if header&1 == 1 {
				*chain = Chain{segment: i, size: before - len(r.Data)}
			}
			chain.sections = append(chain.sections, data)
		}
	}
	for name, chains := range c {
		for group, chain := range chains {
			if len(chain.sections) > 0 && chain.size == 0 {
				return fmt.Errorf("stage %q: key group %d has changes but no snapshot", name, group)
			}
		}
	}
	return nil
}

// Size counts the bytes that a stage's state takes.
func (c Chains) Size(stage string) (size int) {
	if c[stage] == nil {
		return 0
	}
	for _, chain := range c[stage] {
		for _, section := range chain.sections {
			size += len(section)
		}
	}
	return size
}

// Contents returns segments that hold some of a stage's key groups.
func (c Chains) Contents(stage string, wanted func(Group) bool) (contents [][]byte) {
	if c[stage] == nil {
		return nil
	}
	var w Writer
	for group, chain := range c[stage] {
		for i := 0; i < len(chain.sections) && wanted(Group(group)); i++ {
			writeSection(&w, stage, Group(group), &Section{i == 0, Writer{Data: chain.sections[i]}})
		}
		if len(w.Data) >= maxSegment || group == Groups-1 && len(w.Data) > 0 {
			contents, w = append(contents, w.Data), Writer{}
		}
	}
	return contents
}

// A Migration says how to take what an earlier version of a stage saved. The zero Migration takes it as it is.
type Migration struct {
	Dropped bool
	Layouts Layouts
}

// Restore fills the stages from the log's segments, whose bytes it is given in the same order. After any
// readings, the log needs a [Log.Rewrite].
func (l *Log) Restore(contents [][]byte, migrations map[string]Migration) error {
	chains := Chains{}
	if err := chains.Add(contents); err != nil {
		return err
	}
	stages := map[string]*Stage{}
	for _, stage := range l.Stages {
		stages[stage.Name] = stage
	}
	for name, groups := range chains {
		for group, chain := range groups {
			if len(chain.sections) == 0 || migrations[name].Dropped {
				continue
			}
			if stages[name] == nil || stages[name].Savers[group] == nil {
				return fmt.Errorf("it holds key group %d of stage %q, which is not this task's", group, name)
			}
			if err := stages[name].load(Group(group), chain, l.Segments[chain.segment].Number, migrations[name].Layouts); err != nil {
				return fmt.Errorf("stage %q: %w", name, err)
			}
		}
	}
	return nil
}

func (s *Stage) load(group Group, chain Chain, base int64, layouts Layouts) error {
	saver, sections := s.Savers[group], make([]Reader, len(chain.sections))
	for i, data := range chain.sections {
		sections[i] = Reader{Data: data, Layouts: layouts}
	}
	if err := saver.Load(group, sections[:1]); err != nil {
		return err
	}
	s.noteSnapshot(group, base, chain.size, saver.Count(group).Live)
	return saver.Load(group, sections[1:])
}
