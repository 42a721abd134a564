package schema

import "slices"

// Unmet returns the options of a field's tag that keep its present value from an audience, as the tag spells them.
func (t *Type) Unmet(field int, audience Audience) (options []string) {
	f := &t.Fields[field]
	lacking := f.Needs &^ audience
	for name, condition := range conditionNames {
		if lacking.Meets(condition) {
			options = append(options, name)
		}
	}
	slices.Sort(options)
	for i, name := range t.ConditionNames {
		if lacking.Meets(FirstCustom << i) {
			options = append(options, "if="+name)
		}
	}
	switch {
	case len(options) > 0 || audience.Meets(f.Live):
		return options
	case f.Live.Meets(Never):
		return []string{"initial"}
	}
	return []string{"initialorowner"}
}
