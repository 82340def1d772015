package notify

import (
	"embed"
	"errors"
	"fmt"
	htmltemplate "html/template"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	texttemplate "text/template"
)

//go:embed templates
var embedded embed.FS

// BuiltInTemplates has KIND.txt for each kind, and the two layouts that frame them.
func BuiltInTemplates() fs.FS {
	folder, _ := fs.Sub(embedded, "templates") // the name is valid
	return folder
}

// template writes one kind of mail.
type template struct {
	body       *texttemplate.Template // the subject and the paragraphs
	textLayout *texttemplate.Template
	html       *htmltemplate.Template
}

// content is a mail's words.
type content struct{ subject, text, html string }

// loadTemplates takes the files of a folder, if one is named, in place of the built-in ones, and tries each kind.
func loadTemplates(folder string) (map[Kind]*template, error) {
	sources := map[string]string{}
	err := readTemplates(BuiltInTemplates(), sources)
	if err == nil && folder != "" {
		err = readTemplates(os.DirFS(folder), sources)
	}
	if err != nil {
		return nil, err
	}
	templates := map[Kind]*template{}
	for _, kind := range Kinds {
		templates[kind], err = parseTemplate(kind, sources)
		if err != nil {
			return nil, err
		}
	}
	return templates, nil
}

// readTemplates refuses a name that is no kind's, since a mistyped one would silently leave the built-in text in use.
func readTemplates(folder fs.FS, sources map[string]string) error {
	files, err := fs.ReadDir(folder, ".")
	if err != nil {
		return err
	}
	for _, file := range files {
		name := file.Name()
		extension := path.Ext(name)
		if extension != ".txt" && extension != ".html" {
			continue
		}
		if stem := strings.TrimSuffix(name, extension); stem != "layout" && !slices.Contains(Kinds, Kind(stem)) {
			return fmt.Errorf("%s is named for no kind of mail: they are %v", name, Kinds)
		}
		source, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		sources[name] = strings.ReplaceAll(strings.TrimPrefix(string(source), "\uFEFF"), "\r\n", "\n")
	}
	return nil
}

func parseTemplate(kind Kind, sources map[string]string) (*template, error) {
	textName, htmlName := string(kind)+".txt", string(kind)+".html"
	if sources[htmlName] == "" {
		htmlName = "layout.html"
	}
	body, bodyErr := texttemplate.New(textName).Parse(sources[textName])
	layout, layoutErr := texttemplate.New("layout.txt").Parse(sources["layout.txt"])
	html, htmlErr := htmltemplate.New(htmlName).Parse(sources[htmlName])
	if err := errors.Join(bodyErr, layoutErr, htmlErr); err != nil {
		return nil, err
	}
	t := &template{body, layout, html}
	// A field that does not exist is found only when it is reached, so both sides of each condition are tried.
	const x = "x"
	full := Letter{x, x, x, x, x, x, x, x, x, x, x, x, x, x, true, true, true, true, true, "", nil}
	for _, sample := range []Letter{full, {Title: x, Amount: x, Contact: x}} {
		if _, err := t.write(&sample); err != nil {
			return nil, err
		}
	}
	return t, nil
}

var blankLines = regexp.MustCompile(`\n\s*\n`)

func (t *template) write(l *Letter) (content, error) {
	var body, text, html strings.Builder
	if err := t.body.Execute(&body, l); err != nil {
		return content{}, err
	}
	parts := blankLines.Split(strings.TrimSpace(body.String()), -1)
	subject, found := strings.CutPrefix(parts[0], "Subject:")
	l.Subject = oneLine(subject)
	if !found || l.Subject == "" || len(parts) < 2 {
		return content{}, fmt.Errorf(`%s must have "Subject: …", a blank line, and then the text`, t.body.Name())
	}
	l.Paragraphs = nil
	for _, paragraph := range parts[1:] {
		l.Paragraphs = append(l.Paragraphs, oneLine(paragraph))
	}
	err := errors.Join(t.textLayout.Execute(&text, l), t.html.Execute(&html, l))
	return content{l.Subject, text.String(), html.String()}, err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
