package table_test

import (
	"fmt"

	"github.com/sluice/sluice/sink/postgres"
	"github.com/sluice/sluice/sink/table"
)

// A change feed that keeps a table in step.
func ExampleMapping() {
	type change struct {
		ID      int64
		Email   string
		Deleted bool
	}
	users := table.Mapping[change]{
		Columns: []table.Column[change]{
			table.Int("id", func(c change) int64 { return c.ID }),
			table.NullIf(table.Text("email", func(c change) string { return c.Email }), func(c change) bool { return c.Email == "" }),
		},
		Key: []string{"id"},
		Op: func(c change) (table.Op, error) {
			if c.Deleted {
				return table.Delete, nil
			}
			return table.Upsert, nil
		},
	}

	info, err := postgres.New(postgres.Config{URL: "postgres://localhost/shop", Table: "users"}, users).Describe()
	if err != nil {
		panic(err)
	}
	fmt.Println("exactly once:", info.ExactlyOnce)
	// Output: exactly once: true
}
