package flow

// A Step turns a batch into another. It may send the result early, to keep it small.
type Step[T, U any] func(in *Instance, batch Batch[T], result *Batch[U], out Output[U]) error

// AddStateless adds a stage that keeps nothing between batches. Its step is called concurrently.
func AddStateless[T, U any](from Stream[T], name string, step Step[T, U]) Stream[U] {
	stream := follow[U](from, name, statelessKind)
	pool := new(Pool[U])
	from.attach(name, func(in *Instance) Output[T] { return &stateless[T, U]{in, step, pool, stream.open(in)} })
	return stream
}

type stateless[T, U any] struct {
	in   *Instance
	step Step[T, U]
	pool *Pool[U]
	out  Output[U]
}

func (s *stateless[T, U]) Process(batch Batch[T]) error {
	result := s.pool.Get()
	defer s.pool.Put(result)
	if err := s.step(s.in, batch, result, s.out); err != nil {
		return err
	}
	return result.Send(s.out)
}

func (s *stateless[T, U]) Advance(progress Progress) error { return s.out.Advance(progress) }

// A Buffer is an operator that holds records back, though never past a checkpoint, so it has no state to save.
type Buffer[T any] interface {
	Output[T]
	Flush() error
}

// AddBuffer adds a stage with a buffer for each goroutine that feeds it.
func AddBuffer[T, U any](from Stream[T], name string, open func(in *Instance, out Output[U]) Buffer[T]) Stream[U] {
	stream := follow[U](from, name, statelessKind)
	stream.node.buffers = true
	from.attach(name, func(in *Instance) Output[T] {
		buffer := open(in, stream.open(in))
		in.flushers = append(in.flushers, flusher{stage: name, flush: buffer.Flush})
		return buffer
	})
	return stream
}
