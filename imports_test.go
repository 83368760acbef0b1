package plait_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/plait-quic/plait/"

// mayImport lists, for each tree of packages, the others that it may import.
// The most specific entry applies, and a tree may always import itself.
var mayImport = map[string][]string{
	"packet":              {},
	"congestion":          {},
	"scheduler":           {},
	"internal":            {},
	"crypto":              {"packet"},
	"transport":           {"packet", "crypto", "congestion", "scheduler"},
	"scheduler/schedtest": {"scheduler", "transport"},
	"moqt":                {"packet", "congestion", "scheduler", "transport", "internal"},
	"moqt/relay":          {"congestion", "scheduler", "transport", "internal", "moqt"},
	"momq":                {"congestion", "scheduler", "transport", "internal", "moqt"},
	"bench":               {"packet", "congestion", "scheduler", "transport", "internal", "moqt", "momq"},
	"examples":            {"congestion", "scheduler", "transport"},
	"cmd":                 {"packet", "congestion", "scheduler", "transport", "internal", "moqt", "momq", "bench"},
}

// mustNotImport lists the exceptions to that.
var mustNotImport = map[string]string{
	"moqt/relay": "moqt/media", // the relay knows no codec
	"momq":       "moqt/media",
}

func within(pkg, tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") }

func list(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		fields := strings.Fields(line)
		pkg, below := strings.CutPrefix(fields[0], module)
		if !below {
			continue
		}
		tree := ""
		for candidate := range mayImport {
			if within(pkg, candidate) && len(candidate) > len(tree) {
				tree = candidate
			}
		}
		for _, path := range fields[1:] {
			imported, ours := strings.CutPrefix(path, module)
			allowed := within(imported, tree) || slices.ContainsFunc(mayImport[tree], func(other string) bool { return within(imported, other) })
			if ours && (!allowed || within(imported, mustNotImport[tree])) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}

func TestTheTransportTravelsLight(t *testing.T) {
	for _, dep := range list(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./transport") {
		if dep != "" && dep+"/" != module && !strings.HasPrefix(dep, "golang.org/x/") {
			t.Errorf("importing transport pulls in %s", dep)
		}
	}
}
