package document

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"codeberg.org/go-fonts/dejavu/dejavusans"
	"codeberg.org/go-fonts/dejavu/dejavusansbold"
	"github.com/signintech/gopdf"
	"golang.org/x/text/unicode/bidi"
	"golang.org/x/text/unicode/norm"
)

// The reasons why a PDF cannot show a character. HTML and UBL take any.
var (
	ErrNoGlyph = errors.New("no font has it")
	ErrScript  = errors.New("its script runs from right to left or joins its letters, which only HTML and UBL can take")
)

// CharacterError names a character that a PDF cannot show.
type CharacterError struct {
	Field     string // such as "the buyer's name"
	Character rune
	Err       error // ErrNoGlyph, which an extra font can cure, or ErrScript
}

func (e *CharacterError) Error() string {
	return fmt.Sprintf("a PDF cannot show %q (%U) in %s: %v", e.Character, e.Character, e.Field, e.Err)
}

func (e *CharacterError) Unwrap() error { return e.Err }

// font is one parsed font. It is only read after that, so documents can share it.
type font struct {
	family  string
	metrics gopdf.SubsetFontObj
}

// fonts are the fonts of a Writer. Each list is in the order in which a character is looked for.
type fonts struct {
	parsed  gopdf.FontContainer
	regular []*font
	bold    []*font
}

func loadFonts(extraFile []byte) (*fonts, error) {
	f := &fonts{}
	regular, regularErr := f.parse("DejaVuSans", dejavusans.TTF)
	bold, boldErr := f.parse("DejaVuSans-Bold", dejavusansbold.TTF)
	if err := errors.Join(regularErr, boldErr); err != nil {
		return nil, err
	}
	f.regular = []*font{regular}
	if len(extraFile) > 0 {
		extra, err := f.parse("Extra", extraFile)
		if err != nil {
			return nil, fmt.Errorf("the extra font is not a usable TrueType (.ttf) file: %w", err)
		}
		f.regular = append(f.regular, extra)
	}
	f.bold = append([]*font{bold}, f.regular...)
	return f, nil
}

// parse reads a font for drawing and again for measuring, because gopdf's container does not give its own copy out.
func (f *fonts) parse(family string, file []byte) (parsed *font, err error) {
	defer func() {
		if recover() != nil { // gopdf trusts the offsets in a font
			err = errors.New("it is damaged")
		}
	}()
	parsed = &font{family: family}
	if err := parsed.metrics.SetTTFData(file); err != nil {
		return nil, err
	}
	tables := parsed.metrics.GetTTFParser().GetTables()
	if tables["glyf"].Length == 0 {
		return nil, errors.New("it has no TrueType outlines")
	}
	for _, table := range tables {
		if table.Offset+table.Length > uint(len(file)) {
			return nil, errors.New("it is cut short")
		}
	}
	return parsed, f.parsed.AddTTFFontData(family, file)
}

// find returns the first font that has a character, and the character's width at a size of one point.
// The font is nil if none has it.
func (f *fonts) find(r rune, isBold bool) (*font, float64) {
	candidates := f.regular
	if isBold {
		candidates = f.bold
	}
	for _, candidate := range candidates {
		// Glyph 0 is the empty box. gopdf returns it for some missing characters without reporting them.
		glyph, err := candidate.metrics.CharCodeToGlyphIndex(r)
		if err == nil && glyph != 0 {
			return candidate, float64(candidate.metrics.GlyphIndexToPdfWidth(glyph)) / 1000
		}
	}
	return nil, 0
}

// check returns a CharacterError for the first character of a text that a PDF cannot show.
func (f *fonts) check(field, text string) error {
	for _, r := range composed(text) {
		if needsShaping(r) {
			return &CharacterError{field, r, ErrScript}
		}
		if found, _ := f.find(r, false); found == nil && r != '\n' {
			return &CharacterError{field, r, ErrNoGlyph}
		}
	}
	return nil
}

// composed merges letters with their accents, since gopdf does not position an accent that stands alone.
// Other text is left as it is, because composing also replaces some variants of Chinese characters in names.
func composed(text string) string {
	isPart := func(r rune) bool { return r > unicode.MaxLatin1 && unicode.In(r, unicode.Mn, unicode.Hangul) }
	if !strings.ContainsFunc(text, isPart) {
		return text
	}
	return norm.NFC.String(text)
}

// shapedScripts run from left to right, but reorder or merge their letters.
var shapedScripts = []*unicode.RangeTable{
	unicode.Bengali, unicode.Devanagari, unicode.Gujarati, unicode.Gurmukhi, unicode.Kannada, unicode.Khmer,
	unicode.Malayalam, unicode.Mongolian, unicode.Myanmar, unicode.Oriya, unicode.Sinhala, unicode.Tamil,
	unicode.Telugu, unicode.Tibetan,
}

// needsShaping reports whether a character would come out wrong from gopdf, which sets one glyph after another.
func needsShaping(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return false
	}
	properties, _ := bidi.LookupRune(r)
	switch properties.Class() {
	case bidi.R, bidi.AL, bidi.RLE, bidi.RLO, bidi.RLI:
		return true
	default:
		return unicode.In(r, shapedScripts...)
	}
}
