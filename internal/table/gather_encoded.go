package table

// gatherIndices shares the spans' dictionary.
func (g *gatherer) gatherIndices(out *Array, spans []span) {
	gatherValidity(out, spans)
	gatherFixed(out, spans)
	for _, s := range spans {
		if s.array == nil || s.len() == 0 {
			continue
		}
		if out.Dictionary != nil && out.Dictionary != s.array.Dictionary {
			Fail("column %q extends a dictionary whose inner dictionary was replaced; write it without deltas",
				out.Field.Name)
		}
		out.Dictionary = s.array.Dictionary
	}
	if out.Dictionary == nil {
		empty := g.gather(out.Field.Values, nil)
		out.Dictionary = &empty
	}
}

func (g *gatherer) gatherRuns(out *Array, spans []span) {
	ends := Array{Field: out.Field.Children[0]}
	if out.Len>>(8*ends.Field.Width-1) > 0 {
		Fail("column %q has too many values for its %s run ends", out.Field.Name, ends.Field.Type())
	}
	var values []span
	total := 0
	for _, s := range spans {
		for i := s.from; i < s.to; {
			value, end := span{nil, 0, 1}, s.to
			if s.array != nil {
				run := s.array.run(i)
				value = span{&s.array.Children[1], run, run + 1}
				end = min(s.to, int(s.array.Children[0].Int(run)))
			}
			g.budget.Spend(ends.Field.Width)
			values = g.appendSpan(values, value)
			total = total + end - i
			i = end
			ends.Values = appendInt(ends.Values, ends.Field.Width, total)
			ends.Len++
		}
	}
	out.Children = []Array{ends, g.gather(out.Field.Children[1], values)}
}

func (g *gatherer) gatherUnion(out *Array, spans []span) {
	f := out.Field
	if len(f.Children) == 0 && out.Len > 0 {
		Fail("column %q is a union of no types, which cannot hold a value", f.Name)
	}
	g.budget.Spend(5 * out.Len)
	members := make([][]span, len(f.Children))
	counts := make([]int, len(f.Children))
	for _, s := range spans {
		for i := s.from; i < s.to; i++ {
			child, value := 0, span{nil, 0, 1}
			if s.array != nil {
				child, value.from = s.array.member(i)
				value.array = &s.array.Children[child]
				value.to = value.from + 1
			}
			out.Values = append(out.Values, f.TypeIDs[child])
			if f.Dense {
				out.Offsets = appendInt(out.Offsets, 4, counts[child])
				members[child] = g.appendSpan(members[child], value)
				counts[child]++
			}
		}
	}
	if !f.Dense {
		g.gatherChildren(out, spans, 1)
		return
	}
	for c, child := range f.Children {
		out.Children = append(out.Children, g.gather(child, members[c]))
	}
}
