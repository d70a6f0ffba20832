package infer

import "github.com/sluice/sluice/internal/rows"

func (p *place) columns(needsZone *bool) (columns []rows.Column) {
	for _, m := range p.members {
		columns = append(columns, rows.Column{Name: m.name, Type: m.choose(m.name, needsZone)})
	}
	return columns
}

// choose takes the name of the nearest field, since items and the values of a map have none.
func (p *place) choose(name string, needsZone *bool) rows.Type {
	if p == nil {
		return rows.Type{}
	}
	seen := p.seen &^ cell
	only := func(allowed look) bool { return seen&^allowed == 0 }
	switch {
	case seen == 0:
	case only(boolean):
		return rows.TypeOf(rows.Bool)
	case only(binary):
		return rows.TypeOf(rows.Bytes)
	case only(numbers|numberTexts) && seen&numbers != 0, only(fractionText):
		return p.chooseNumber(seen, name)
	case only(date | dateText):
		return rows.TypeOf(rows.Date)
	case only(dateText | instant | timeText | zonelessText):
		*needsZone = *needsZone || seen&(dateText|zonelessText) != 0
		return rows.TypeOf(rows.Time)
	case only(texts), p.seen&cell != 0 && only(texts|numbers|boolean):
		return rows.TypeOf(rows.Text)
	case only(list):
		return rows.ArrayOf(p.items.choose(name, needsZone))
	case only(object) && p.values != nil:
		return rows.Type{Kind: rows.Object, Key: new(rows.TypeOf(rows.Text)), Item: new(p.values.choose(name, needsZone))}
	case only(object) && p.members != nil:
		return rows.Type{Kind: rows.Object, Columns: p.columns(needsZone)}
	}
	return rows.Type{}
}

func (p *place) chooseNumber(seen look, name string) rows.Type {
	for i, unit := range units {
		if p.unlikely&(1<<i) == 0 && suggestsTime(name) {
			return rows.Type{Kind: rows.Time, Unit: unit.name}
		}
	}
	switch {
	case seen&^(integer|integerText) == 0:
		return rows.TypeOf(rows.Int)
	case seen == float:
		return rows.TypeOf(rows.Float)
	}
	return rows.TypeOf(rows.Decimal)
}
