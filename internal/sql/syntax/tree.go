// Package syntax reads SQL in Flink's dialect, and knows nothing of what its names stand for.
package syntax

import "time"

// A Span is a part of the text, in bytes.
type Span struct{ From, To int }

// An Error is a fault at one place in the text.
type Error struct {
	At      int
	Message string
}

func (e *Error) Error() string { return e.Message }

// An Identifier is a name where it was written. It is empty if it was left out.
type Identifier struct {
	Span
	Name string
}

// A Statement is a query, which may define a view or go into a sink.
type Statement struct {
	View, Into Identifier
	// Columns rename those of the query.
	Columns []Identifier
	Query   *Query
}

// A Query is one Select, or the union of some Parts. One part alone stands for brackets.
type Query struct {
	Span
	With   []Statement
	Select *Select
	Parts  []*Query
	// IsDistinct is true of UNION without ALL.
	IsDistinct    bool
	OrderBy       []Order
	Limit, Offset *Expr
}

// A Select has no From if it gives one row of constants.
type Select struct {
	IsDistinct    bool
	Items         []Item
	From          *From
	Where, Having *Expr
	GroupBy       []*Expr
	Windows       map[string]*Over
}

// An Item is one entry of a select list.
type Item struct {
	*Expr
	Alias Identifier
}

// An Order is one entry of an ORDER BY.
type Order struct {
	*Expr
	IsDescending, NullsFirst bool
}

// A From has one of Table, Query, Window, Unnest and Join.
type From struct {
	Span
	Table Identifier
	// AsOf is the time of FOR SYSTEM_TIME AS OF.
	AsOf   *Expr
	Query  *Query
	Window *Window
	Unnest *Expr
	// HasOrdinality is true of UNNEST WITH ORDINALITY.
	HasOrdinality bool
	Join          *Join

	Alias   Identifier
	Columns []Identifier
}

// A Window is a call of TUMBLE, HOP, CUMULATE or SESSION as a table.
type Window struct {
	Function    string
	Data        *From
	PartitionBy []*Expr
	Time        *Expr
	// Lengths are in the order of the function's parameters.
	Lengths []*Expr
}

// A JoinKind says which sides keep their rows that have no match.
type JoinKind int

// The kinds. A cross join is an inner one with no condition.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
)

// A Join has On, or Using, or neither.
type Join struct {
	Kind  JoinKind
	Sides [2]*From
	On    *Expr
	Using []Identifier
}

// A Kind says what an [Expr] is.
type Kind int

// The kinds, each with the fields that it uses.
const (
	Name     Kind = iota // Text
	Member               // Text of Args[0]
	Star                 // Text is the table's name, or empty
	Number               // Text
	String               // Text
	Interval             // Duration or Months
	Operator             // Text in capitals, and Args. TRUE, FALSE and NULL have none
	Call                 // Text as it was written, Args, IsDistinct, Filter and Over
	Cast                 // Text is CAST or TRY_CAST; Args[0] and Type
	Subquery             // Text is EXISTS, IN or empty; Query, and for IN the operand in Args
)

// An Expr is an expression. Forms such as EXTRACT(YEAR FROM t) are calls with their words as strings.
type Expr struct {
	Span
	Kind Kind
	Text string
	Args []*Expr

	Duration   time.Duration
	Months     int
	IsDistinct bool
	Filter     *Expr
	Over       *Over
	Type       *Type
	Query      *Query

	height int
}

// An Over is the window of a function, or only the Name of one.
type Over struct {
	Span
	Name        string
	PartitionBy []*Expr
	OrderBy     []Order
	// IsRows is false for RANGE. Preceding is nil if the frame has no start.
	IsRows    bool
	Preceding *Expr
}

// A Type is a name in capitals, with the numbers in its brackets or the types inside it.
type Type struct {
	Span
	Name    string
	Numbers []int
	Inner   []*Type
	// Fields name the inner types of a ROW.
	Fields []string
}
