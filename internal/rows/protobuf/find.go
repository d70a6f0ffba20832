package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

type messages []protoreflect.MessageDescriptor

// findMessage returns an error that can follow the name of the file.
func findMessage(files []protoreflect.FileDescriptor, name string) (protoreflect.MessageDescriptor, error) {
	name = strings.TrimPrefix(name, ".")
	own, all := messagesIn(files), messagesIn(withImports(files))
	isTop := func(m protoreflect.MessageDescriptor) bool { return m.Parent() == m.ParentFile() }
	isFull := func(m protoreflect.MessageDescriptor) bool { return string(m.FullName()) == name }
	isShort := func(m protoreflect.MessageDescriptor) bool { return strings.HasSuffix(string(m.FullName()), "."+name) }
	choices := []messages{all.where(isFull), own.where(isTop).where(isShort), own.where(isShort), all.where(isShort)}
	if name == "" {
		choices = []messages{own.where(isTop)}
	}
	for _, found := range choices {
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return nil, fmt.Errorf("has several messages that may be meant; name one of %s", found)
		}
	}
	if len(own) == 0 {
		return nil, errors.New("declares no message; give the file that does")
	}
	return nil, fmt.Errorf("has no message %s; name one of %s", name, own)
}

func messagesIn(files []protoreflect.FileDescriptor) (all messages) {
	for _, file := range files {
		all = all.with(file.Messages())
	}
	return all
}

func (ms messages) with(declared protoreflect.MessageDescriptors) messages {
	for i := range declared.Len() {
		if m := declared.Get(i); !m.IsMapEntry() {
			ms = append(ms, m).with(m.Messages())
		}
	}
	return ms
}

func (ms messages) where(keep func(protoreflect.MessageDescriptor) bool) messages {
	return slices.DeleteFunc(slices.Clone(ms), func(m protoreflect.MessageDescriptor) bool { return !keep(m) })
}

func (ms messages) String() string {
	names := make([]string, len(ms))
	for i, m := range ms {
		names[i] = string(m.FullName())
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// namesOf lists fields or the values of an enum.
func namesOf[D protoreflect.Descriptor](count int, get func(int) D) string {
	names := make([]string, count)
	for i := range names {
		names[i] = string(get(i).Name())
	}
	return strings.Join(names, ", ")
}
