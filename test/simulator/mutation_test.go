package simulator_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// TestTheSimulatorFindsKnownFaults takes a fix out of the source, and runs the
// simulator on what is left.
func TestTheSimulatorFindsKnownFaults(t *testing.T) {
	for fault, tc := range map[string]struct{ file, fixed, broken, finds string }{
		"a new epoch forgets the healthy nodes": {
			"fleet.go", " || s.LastCall > windowStart {", " {", "guarantee 5",
		},
		"one isolated pod leaves out its whole node": {
			"spread.go", "if g.excluded && g.broken() {\n\t\t\tbrokenNodes++\n", "if g.excluded {\n", "guarantee 3",
		},
	} {
		path := lab.Path("pkg", "core", "circuit", tc.file)
		source, err := os.ReadFile(path)
		lab.Must(t, err)
		lab.Must(t, lab.Equal("places with the fix for "+fault, strings.Count(string(source), tc.fixed), 1))
		dir := t.TempDir()
		overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: filepath.Join(dir, tc.file)}})
		lab.Must(t, err)
		lab.Must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
		lab.Must(t, os.WriteFile(filepath.Join(dir, tc.file), []byte(strings.Replace(string(source), tc.fixed, tc.broken, 1)), 0o600))

		output, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-run", "TestGuarantees", lab.Path("internal", "sim"), "-seeds", "500").CombinedOutput()
		found := strings.Count(string(output), tc.finds+" broke")
		if t.Logf("%s: %d of 500 seeds break %s", fault, found, tc.finds); found == 0 {
			t.Errorf("the simulator does not find that %s:\n%s", fault, output)
		}
	}
}
