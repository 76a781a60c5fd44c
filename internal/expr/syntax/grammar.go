package syntax

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

var tokens = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "Space", Pattern: `[\s\p{Zs}]+|--[^\n]*`},
	{Name: "Number", Pattern: `(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`},
	{Name: "Word", Pattern: `[\pL_][\pL\pM\pN_]*`},
	{Name: "Quoted", Pattern: `"([^"]|"")+"`},
	{Name: "String", Pattern: `'([^']|'')*'`},
	{Name: "Sign", Pattern: `<>|!=|<=|>=|==|\|\||::|//|[-+*/%<>=(),.\[\]]`},
	// Only markKeyword gives this one.
	{Name: "Keyword", Pattern: `\x00`},
})

// keywords are names only in double quotes.
var keywords = strings.Fields(
	"and as between case cast distinct else end false ilike in is like not null or over then true when")

func markKeyword(token lexer.Token) (lexer.Token, error) {
	if slices.Contains(keywords, strings.ToLower(token.Value)) {
		token.Type = tokens.Symbols()["Keyword"]
	}
	return token, nil
}

func parserOf[T any]() *participle.Parser[T] {
	return participle.MustBuild[T](participle.Lexer(tokens), participle.Elide("Space"),
		participle.Map(markKeyword, "Word"), participle.CaseInsensitive("Word", "Keyword"))
}

// The rules go from what binds least to what binds most.

type expression struct {
	Alternatives []*conjunction `parser:"@@ ('or' @@)*"`
}

type conjunction struct {
	Conditions []*condition `parser:"@@ ('and' @@)*"`
}

type condition struct {
	Pos        lexer.Position
	Nots       []string    `parser:"@'not'*"`
	Left       *test       `parser:"@@"`
	Comparison *comparison `parser:"@@?"`
	IsNull     *nullTest   `parser:"@@?"`
}

type comparison struct {
	Pos   lexer.Position
	Sign  string `parser:"@('=' | '==' | '<>' | '!=' | '<=' | '>=' | '<' | '>')"`
	Right *test  `parser:"@@"`
}

type nullTest struct {
	Pos lexer.Position
	Not bool `parser:"'is' @'not'? 'null'"`
}

type test struct {
	Value *arithmetic `parser:"@@"`
	Match *match      `parser:"@@?"`
}

type match struct {
	Pos     lexer.Position
	Not     bool          `parser:"@'not'?"`
	Between []*arithmetic `parser:"( 'between' @@ 'and' @@"`
	In      []*expression `parser:"| 'in' '(' @@ (',' @@)* ')'"`
	Like    string        `parser:"| @('like' | 'ilike')"`
	Pattern *arithmetic   `parser:"  @@ )"`
}

type arithmetic struct {
	First *operand `parser:"@@"`
	Rest  []*term  `parser:"@@*"`
}

type term struct {
	Pos     lexer.Position
	Sign    string   `parser:"@('||' | '+' | '-' | '*' | '//' | '/' | '%')"`
	Operand *operand `parser:"@@"`
}

type operand struct {
	Pos      lexer.Position
	Signs    []string  `parser:"@('-' | '+')*"`
	Value    *value    `parser:"@@"`
	Suffixes []*suffix `parser:"@@*"`
	Zone     *string   `parser:"('at' 'time' 'zone' @String)?"`
}

type suffix struct {
	Pos   lexer.Position
	Index *expression `parser:"  '[' @@ ']'"`
	Type  string      `parser:"| '::' @Word"`
}

type value struct {
	Pos      lexer.Position
	Number   string      `parser:"  @Number"`
	String   string      `parser:"| @String"`
	Constant string      `parser:"| @('null' | 'true' | 'false')"`
	Inner    *expression `parser:"| '(' @@ ')'"`
	Case     *choice     `parser:"| 'case' @@ 'end'"`
	Cast     *cast       `parser:"| 'cast' '(' @@ ')'"`
	Name     *name       `parser:"| @@"`
}

type choice struct {
	Subject  *expression `parser:"@@?"`
	Branches []*branch   `parser:"@@+"`
	Else     *expression `parser:"('else' @@)?"`
}

type branch struct {
	When *expression `parser:"'when' @@"`
	Then *expression `parser:"'then' @@"`
}

type cast struct {
	Value *expression `parser:"@@"`
	Type  string      `parser:"'as' @Word"`
}

type name struct {
	Path []string `parser:"@(Word | Quoted) ('.' @(Word | Quoted | Keyword))*"`
	Call *call    `parser:"( @@"`
	// Literal makes the name a type, as in DATE '2026-01-31'.
	Literal string `parser:"| @String )?"`
}

type call struct {
	Distinct  bool          `parser:"'(' @'distinct'?"`
	Star      bool          `parser:"( @'*'"`
	Arguments []*expression `parser:"| @@ (',' @@)* )? ')'"`
	Window    string        `parser:"('over' @(Word | Quoted))?"`
}

type selection struct {
	Items []*item `parser:"@@ (',' @@)*"`
}

type item struct {
	Tokens []lexer.Token
	Value  *expression `parser:"@@"`
	Name   string      `parser:"('as' @(Word | Quoted))?"`
}

type window struct {
	Keys     []*expression `parser:"('partition' 'by' @@ (',' @@)*)?"`
	Time     *expression   `parser:"'order' 'by' @@ 'asc'?"`
	Interval *interval     `parser:"'range' 'between'? @@ 'preceding' ('and' 'current' 'row')?"`
	Excludes bool          `parser:"@('exclude' 'current' 'row')?"`
}

type interval struct {
	Pos    lexer.Position
	Amount string `parser:"'interval' @(Number | String)"`
	Unit   string `parser:"((?! 'preceding') @Word)?"`
}
