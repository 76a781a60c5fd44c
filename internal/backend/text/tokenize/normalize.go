package tokenize

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"github.com/sugarme/tokenizer/spm"
	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

type normalizer func(text string) string

func newNormalizer(part gjson.Result) (normalizer, error) {
	switch kind := part.Get("type").Str; kind {
	case "":
		return inTurn(), nil
	case "BertNormalizer":
		return newBertNormalizer(part), nil
	case "Lowercase":
		return lowercase, nil
	case "NFC":
		return inForm(norm.NFC), nil
	case "NFKC":
		return inForm(norm.NFKC), nil
	case "Precompiled":
		return newCharacterMap(part.Get("precompiled_charsmap").Str)
	case "Strip":
		return newStripper(part.Get("strip_left").Bool(), part.Get("strip_right").Bool()), nil
	case "Replace":
		return newReplacer(part)
	case "Sequence":
		var steps []normalizer
		for _, inner := range part.Get("normalizers").Array() {
			step, err := newNormalizer(inner)
			if err != nil {
				return nil, err
			}
			steps = append(steps, step)
		}
		return inTurn(steps...), nil
	default:
		return nil, unsupported("normalizer", kind)
	}
}

func inTurn(steps ...normalizer) normalizer {
	return func(text string) string {
		for _, step := range steps {
			text = step(text)
		}
		return text
	}
}

func newStripper(left, right bool) normalizer {
	return func(text string) string {
		if left {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text
	}
}

func newBertNormalizer(part gjson.Result) normalizer {
	var steps []normalizer
	if part.Get("clean_text").Bool() {
		steps = append(steps, clean)
	}
	if part.Get("handle_chinese_chars").Bool() {
		steps = append(steps, spaceIdeographs)
	}
	lowers := part.Get("lowercase").Bool()
	if strips := part.Get("strip_accents"); strips.Bool() || strips.Type == gjson.Null && lowers {
		steps = append(steps, inForm(norm.NFD), stripAccents)
	}
	if lowers {
		steps = append(steps, lowercase)
	}
	return inTurn(steps...)
}

const dropped = -1

func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t', r == '\n', r == '\r':
			return ' '
		case r == utf8.RuneError, isOther(r):
			return dropped
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, text)
}

func spaceIdeographs(text string) string {
	if !strings.ContainsFunc(text, isIdeograph) {
		return text
	}
	var spaced []rune
	for _, r := range text {
		if isIdeograph(r) {
			spaced = append(spaced, ' ', r, ' ')
		} else {
			spaced = append(spaced, r)
		}
	}
	return string(spaced)
}

func stripAccents(text string) string {
	return strings.Map(func(r rune) rune {
		if isAccent(r) {
			return dropped
		}
		return r
	}, text)
}

// lowercase knows the one letter that becomes two.
func lowercase(text string) string { return strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307")) }

// spaces is the one expression that SentencePiece's converter writes.
var spaces = regexp.MustCompile(" {2,}")

func newReplacer(part gjson.Result) (normalizer, error) {
	content := part.Get("content").Str
	if old := part.Get("pattern.String").Str; old != "" {
		return strings.NewReplacer(old, content).Replace, nil
	}
	if pattern := part.Get("pattern.Regex").Str; pattern != spaces.String() {
		return nil, unsupported("normalizer", "Replace with the expression "+strconv.Quote(pattern))
	}
	return func(text string) string { return spaces.ReplaceAllLiteralString(text, content) }, nil
}

// characterMap is SentencePiece's: a trie of texts, each with the place of what it becomes.
type characterMap struct{ *spm.Precompiled }

// maxMappedCluster is the length in bytes from which a cluster is mapped a character at a time.
const maxMappedCluster = 6

func newCharacterMap(encoded string) (normalizer, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) < 8 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, errors.New("its precompiled_charsmap is damaged")
	}
	precompiled, err := spm.NewPrecompiledFrom(data)
	return characterMap{precompiled}.apply, err
}

func (m characterMap) apply(text string) string {
	var mapped strings.Builder
	for state := -1; text != ""; {
		var cluster string
		cluster, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		if len(cluster) < maxMappedCluster {
			if to, found := m.find(cluster); found {
				mapped.WriteString(to)
				continue
			}
		}
		for _, r := range cluster {
			to, _ := m.find(string(r))
			mapped.WriteString(to)
		}
	}
	return mapped.String()
}

// find returns the text itself if the map lacks it.
func (m characterMap) find(text string) (to string, found bool) {
	places := m.Trie.CommonPrefixSearch([]byte(text))
	if len(places) == 0 {
		return text, false
	}
	to, _, _ = strings.Cut(m.Normalized[places[0]:], "\x00")
	return to, true
}
