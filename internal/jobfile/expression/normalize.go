package expression

import (
	"fmt"
	"reflect"
	"time"

	"github.com/sluice/sluice/internal/jobfile/record"
)

var durationType = reflect.TypeFor[time.Duration]()

// normalize makes a record's value of whatever expr's functions return, such as a []string.
func normalize(value any) (_ any, err error) {
	switch typed := value.(type) {
	case nil, bool, int, string, record.Big, time.Time:
		return value, nil
	case float64:
		return finite(typed)
	case time.Duration:
		return typed.String(), nil
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return int(v.Int()), nil
	case v.CanUint():
		return record.Number(fmt.Sprint(v.Uint())), nil
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = normalize(v.Index(i).Interface())
		}
		return list, err
	case v.Kind() == reflect.Map:
		object := make(map[string]any, v.Len())
		for entry := v.MapRange(); err == nil && entry.Next(); {
			object[fmt.Sprint(entry.Key().Interface())], err = normalize(entry.Value().Interface())
		}
		return object, err
	}
	return nil, fmt.Errorf("a %T cannot be the value of a field", value)
}
