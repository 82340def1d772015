package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"biller/internal/billing"
	"biller/internal/calendar"
)

// dataFlags adds flags that name data, so that no environment variable can set them.
func dataFlags(cmd *cobra.Command, register func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	register(flags)
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{flagOnly: {}} })
	cmd.Flags().AddFlagSet(flags)
}

// idsFlag is --ids, which stands in for a command's arguments.
type idsFlag struct{ file string }

func (f *idsFlag) register(cmd *cobra.Command) {
	dataFlags(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.file, "ids", "", "`FILE` with one ID on each line; - is standard input")
	})
}

// read returns the IDs in order, each once. There is at least one.
func (f *idsFlag) read(args []string, stdin io.Reader) (ids []string, err error) {
	switch {
	case len(args) > 0 && f.file != "":
		return nil, billing.Refuse("give IDs or --ids FILE, not both")
	case f.file == "" && len(args) == 0:
		return nil, billing.Refuse("name a subscription, or give --ids FILE")
	case f.file != "":
		args, err = readLines(f.file, stdin)
		if err != nil {
			return nil, billing.Refuse("--ids: %w", err)
		}
	}
	if i := slices.IndexFunc(args, billing.IsCustomerAccount); i >= 0 {
		return nil, billing.Refuse("there is no subscription %q", args[i])
	}
	slices.Sort(args)
	args = slices.Compact(args)
	return args, checkText(args)
}

// checkText refuses text that PostgreSQL would fail on: invalid UTF-8, or a NUL.
func checkText(values []string) error {
	for _, value := range values {
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return billing.Refuse("%.60q is not UTF-8 text", value)
		}
	}
	return nil
}

func readLines(name string, stdin io.Reader) (lines []string, err error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	scanner := bufio.NewScanner(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)))
	var ids billing.IDList
	for scanner.Scan() {
		if line := strings.TrimSpace(scanner.Text()); line != "" {
			ids.Add(line)
		}
	}
	lines = ids.All()
	if scanner.Err() == nil && len(lines) == 0 {
		return nil, errors.New("the file has no ID in it")
	}
	return lines, scanner.Err()
}

// oneOf finds a name, however its words are joined.
func oneOf[Name ~string](text string, names []Name) (Name, error) {
	plain := strings.NewReplacer("-", " ", "_", " ").Replace
	for _, name := range names {
		if strings.EqualFold(plain(strings.TrimSpace(text)), plain(string(name))) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%q is not one of %v", text, names)
}

// dateFlag is a flag that takes YYYY-MM-DD. Unlike the zero Date, it cannot be empty: a script's unset
// variable must not come to mean "the oldest period".
type dateFlag struct{ calendar.Date }

func (d *dateFlag) Type() string { return "DATE" }

func (d *dateFlag) Set(text string) (err error) {
	d.Date, err = calendar.ParseDate(text)
	return err
}

// completeWith has the shell offer values for a flag, and no file names.
func completeWith(cmd *cobra.Command, flag string, values []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// namesFlag adds a flag that takes any of some names, with commas between them.
func namesFlag[Name ~string](f *pflag.FlagSet, chosen *[]Name, names []Name, flag, usage string) {
	f.Func(flag, usage, func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			name, err := oneOf(part, names)
			if err != nil {
				return err
			}
			if !slices.Contains(*chosen, name) {
				*chosen = append(*chosen, name)
			}
		}
		return nil
	})
}

// limitFlag adds --limit. If it is not given, there is no limit.
func limitFlag(f *pflag.FlagSet, limit *int, usage string) {
	*limit = math.MaxInt
	f.Func("limit", usage, func(text string) (err error) {
		*limit, err = asCount[int](text)
		if err != nil || *limit < 1 {
			return errors.New("it is not a whole number from 1 up")
		}
		return nil
	})
}
