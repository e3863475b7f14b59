package artifacts_test

import (
	"encoding/json"
	"testing"

	"shardgate/artifacts"
)

func TestACaseIsTheStartOfItsDigest(t *testing.T) {
	for read, want := range map[string]string{`"case":"00ab34cd56ef",`: `"case":"00ab34cd",`, `"case":"",`: "", "": ""} {
		var test artifacts.Test
		if err := json.Unmarshal([]byte(`{"name":"a",`+read+`"status":"passed"}`), &test); err != nil {
			t.Fatal(err)
		}
		if written, _ := json.Marshal(test); string(written) != `{"name":"a",`+want+`"status":"passed"}` {
			t.Errorf("%s became %s", read, written)
		}
	}
}
