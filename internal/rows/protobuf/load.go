package protobuf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const makeSet = "protoc --include_imports --descriptor_set_out"

// commonTypes are those that have a type in rows, but do not come with protoc.
var commonTypes = &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{
	"google/type/date.proto":    `syntax = "proto3"; package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/decimal.proto": `syntax = "proto3"; package google.type; message Decimal { string value = 1; }`,
})}

// readFiles gives the files that the user means, through which those that they import can be reached.
func readFiles(path string) ([]protoreflect.FileDescriptor, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(filepath.Ext(path), ".proto") {
		return readSet(path, data)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	folders := []string{filepath.Dir(absolute)}
	for last := folders[0]; filepath.Dir(last) != last; last = filepath.Dir(last) {
		folders = append(folders, filepath.Dir(last))
	}
	file, err := compile(filepath.Base(path), protocompile.CompositeResolver{&protocompile.SourceResolver{ImportPaths: folders}, commonTypes})
	switch {
	case err == nil:
		return []protoreflect.FileDescriptor{file}, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; put it under %s or a folder above that, or give a descriptor set from %s", err, folders[0], makeSet)
	}
	return nil, fmt.Errorf("%w; if protoc takes the file, give a descriptor set from %s", err, makeSet)
}

func compile(name string, from protocompile.Resolver) (protoreflect.FileDescriptor, error) {
	explained := protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		found, err := protocompile.WithStandardImports(from).FindFileByPath(name)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s: %w", name, fs.ErrNotExist) // The resolver names only the last folder that it tried.
		}
		return found, err
	})
	files, err := (&protocompile.Compiler{Resolver: explained}).Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	// The compiler's own descriptors work out presence and packing again on each use.
	set := new(descriptorpb.FileDescriptorSet)
	for _, file := range withImports([]protoreflect.FileDescriptor{files[0]}) {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	linked, err := protodesc.NewFiles(set)
	if err != nil {
		return nil, err
	}
	return linked.FindFileByPath(name)
}

// readSet gives the files that no other in the set imports.
func readSet(path string, data []byte) (files []protoreflect.FileDescriptor, _ error) {
	set := new(descriptorpb.FileDescriptorSet)
	err := proto.Unmarshal(data, set)
	if err != nil || len(set.File) == 0 {
		return nil, fmt.Errorf("%s is no descriptor set; give a file whose name ends in .proto, or one from %s", path, makeSet)
	}
	imported := map[string]bool{}
	for i := 0; i < len(set.File); i++ { // The set grows by the well-known files that it lacks.
		for _, name := range set.File[i].GetDependency() {
			imported[name] = true
			if slices.ContainsFunc(set.File, func(f *descriptorpb.FileDescriptorProto) bool { return f.GetName() == name }) {
				continue
			}
			known, err := compile(name, commonTypes)
			if err != nil {
				return nil, fmt.Errorf("%s lacks the import %s; make it with %s", path, name, makeSet)
			}
			set.File = append(set.File, protodesc.ToFileDescriptorProto(known))
		}
	}
	linked, err := protodesc.NewFiles(set)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid: %w; make it with %s", path, err, makeSet)
	}
	for file := range linked.RangeFiles {
		if !imported[file.Path()] {
			files = append(files, file)
		}
	}
	return files, nil
}

func withImports(files []protoreflect.FileDescriptor) []protoreflect.FileDescriptor {
	all := slices.Clone(files)
	for i := 0; i < len(all); i++ {
		for j := range all[i].Imports().Len() {
			imported := all[i].Imports().Get(j)
			if !slices.ContainsFunc(all, func(f protoreflect.FileDescriptor) bool { return f.Path() == imported.Path() }) {
				all = append(all, imported.FileDescriptor)
			}
		}
	}
	return all
}
