package cells

import "testing"

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ cell, decimal, want string }{
		{" 39.1 ", "", "39.1"}, {"1.234", "", "1.234"}, {"39,1", "", "39.1"}, {"0,123", "", "0.123"}, {"1,234", "", "ambiguous"},
		{"1,234", Point, "1234"}, {"1,234", Comma, "1.234"}, {"3.750", Comma, "3750"}, {"3.750", Unknown, "ambiguous"}, {"3.75", Comma, "3.75"},
		{"1,234,567.5", Comma, "1234567.5"}, {"1.234.567,5", Point, "1234567.5"}, {"1 234,5", "", "1234.5"}, {"1\u202f234", Comma, "1234"},
		{"1'234.5", "", "1234.5"}, {"−5,5", "", "-5.5"}, {"1,5E-03", Comma, "1.5E-03"}, {"17", Unknown, "17"},
		{"1,2,3", "", "1,2,3"}, {"12 34", "", "12 34"}, {"24.12.2024", Comma, "24.12.2024"}, {"true", Comma, "true"},
	} {
		got, err := Number([]byte(c.cell), c.decimal)
		if err != nil {
			got = []byte("ambiguous")
		}
		if string(got) != c.want {
			t.Errorf("%q with mark %q is %q, want %q", c.cell, c.decimal, got, c.want)
		}
	}
}
