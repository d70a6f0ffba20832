package findings

// A Door is embedded in a public type to lead to its checks, and adds nothing to that type's methods.
type Door[T any] struct{ checks T }

// DoorTo returns a door that [Behind] opens.
func DoorTo[T any](checks T) Door[T] { return Door[T]{checks} }

func (d *Door[T]) behind() T { return d.checks }

// Behind returns the checks of whatever embeds a [Door].
func Behind[T any](owner interface{ behind() T }) T { return owner.behind() }
