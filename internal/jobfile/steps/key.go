package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// With keysAsText, the number 7 equals the text "7".
const keysByType, keysAsText = false, true

// keyOf gives one key for all records if there are no parts.
func keyOf(s build.Scope, parts []build.Expression, asText bool) build.Getter[record.Key] {
	for i := range parts {
		s.Value(&parts[i], &parts[i])
	}
	part := func(e *build.Expression, r record.Record) (any, error) {
		value, err := e.Evaluate(r)
		plain, ok := record.KeyPart(value)
		switch {
		case err == nil && !ok:
			err = fmt.Errorf("the key %s is %s; it must be text, a whole number, a time, true or false", e, record.Describe(value))
		case asText:
			plain, _ = record.AsText(plain)
		}
		return plain, err
	}
	return func(r record.Record) (_ record.Key, err error) {
		if len(parts) == 1 {
			value, err := part(&parts[0], r)
			return record.KeyOf(value), err
		}
		values := make([]any, len(parts))
		for i := 0; i < len(parts) && err == nil; i++ {
			values[i], err = part(&parts[i], r)
		}
		return record.KeyOf(values), err
	}
}

// meaningOf is saved with state, so that a job refuses state which was kept under another key.
func meaningOf(parts []build.Expression) string {
	texts := make([]string, len(parts))
	for i := range parts {
		texts[i] = parts[i].Meaning()
	}
	return "by " + strings.Join(texts, " and ")
}

// claim notes a field of a row, which may not be there twice.
func claim(s build.Scope, setting any, names []string, name string) []string {
	if name != "" && slices.Contains(names, name) {
		s.Add(setting, "the row already has a field called %s; choose another name", name)
	}
	return append(names, name)
}

// A keyedRecord has its key worked out before the shuffle, where that may fail. It is part of the stored format.
type keyedRecord struct {
	Key    record.Key
	Record record.Record
}

type records = pipelines.Stream[record.Record]

func keyRecords(in build.Stream, stage string, parts []build.Expression, asText, canBeLate bool) operators.Keyed[record.Key, keyedRecord] {
	key := keyOf(in.Scope, parts, asText)
	keyed := operators.Map(in.Records, stage+" (input)", func(r record.Record) (keyedRecord, error) {
		k, err := key(r)
		return keyedRecord{k, r}, err
	})
	byKey := operators.KeyBy(keyed, func(k keyedRecord) record.Key { return k.Key }).WithVersion(meaningOf(parts))
	if !canBeLate {
		return byKey
	}
	return build.WithLate(in.Scope, byKey, stage, func(k keyedRecord) record.Record { return k.Record })
}

// stageOf returns the name of a step that has state.
func stageOf(s build.Scope, step build.Step, name *string, fallback string) string {
	stage := s.Claim(name, fallback)
	s.Owns(step, stage)
	return stage
}
