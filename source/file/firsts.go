package file

import (
	"context"
	"iter"

	"github.com/sluice/sluice/source"
)

// Part and Firsts let a job give each file a watermark of its own, since files may overlap in time.
func (r *filesReader[T]) Part() int { return r.part }

func (r *filesReader[T]) Firsts(ctx context.Context) iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for index := r.part + 1; index < len(r.names); index++ {
			if !yield(index, r.first(ctx, r.names[index])) {
				return
			}
		}
	}
}

// first returns nil if the file does not begin with a good record. Any fault shows when the file's turn comes.
func (r *filesReader[T]) first(ctx context.Context, name string) *T {
	ahead := &filesReader[T]{filesConn: r.filesConn}
	defer ahead.Close(ctx)
	if ahead.open(ctx, name) != nil {
		return nil
	}
	e, err := ahead.scanner.scan()
	if err != nil {
		return nil
	}
	var batch source.Batch[T]
	const keepBody = false
	ahead.decode.addTo(&batch, e, 0, 0, keepBody)
	if len(batch.Values) == 0 {
		return nil
	}
	return &batch.Values[0]
}
