package reloader_test

import (
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/shared/reloader"
)

var keys = map[string]string{
	"auto": "reloader.stakater.com/auto", "search": "reloader.stakater.com/search",
	"match": "reloader.stakater.com/match", "ignore": "reloader.stakater.com/ignore",
	"typed": "secret.reloader.stakater.com/auto", "list": "secret.reloader.stakater.com/reload", "exclude": "secrets.exclude.reloader.stakater.com/reload",
	"map-typed": "configmap.reloader.stakater.com/auto", "map-list": "configmap.reloader.stakater.com/reload", "map-exclude": "configmaps.exclude.reloader.stakater.com/reload",
}

// annotations reads "auto=true; list=a,b".
func annotations(text string) reloader.Lookup {
	values := map[string]string{}
	for pair := range strings.SplitSeq(text, "; ") {
		short, value, _ := strings.Cut(pair, "=")
		values[keys[short]] = value
	}
	return func(key string) (string, bool) { value, found := values[key]; return value, found }
}

// Each row is what ShouldReload, in Reloader's pkg/common, says of the Secret db-main.
func TestWhenReloaderRestarts(t *testing.T) {
	for _, c := range []struct {
		own, template, secret string
		want                  bool
	}{
		{},
		{own: "auto=true", want: true},
		{own: "auto=True", want: true},
		{own: "auto=1", want: true},
		{own: "auto=t", want: true},
		{own: "auto=yes"},
		{own: "auto= true"},
		{own: "typed=TRUE", want: true},
		{own: "map-typed=true"},
		{own: "auto=false; typed=true", want: true},
		{own: "auto=true; typed=false", want: true},
		{own: "auto=false; list=db-main", want: true},

		{own: "list=a, db-main ,b", want: true},
		{own: "list=db"},
		{own: "list=main"},
		{own: "list=db-.*", want: true},
		{own: "list=db.main", want: true},
		{own: "list=db-*"},
		{own: "list=db|other", want: true},
		{own: "list=other|main", want: true},
		{own: "list=(db|other)"},
		{own: "list=(,db-main", want: true},
		{own: "list=db-[a-z]{1,4}"},
		{own: "list=,"},
		{own: "map-list=db-main"},
		{own: "list=other; auto=true", want: true},

		{own: "search=true"},
		{own: "search=true", secret: "match=true", want: true},
		{own: "search=True", secret: "match=true"},
		{own: "search=true", secret: "match=True"},
		{own: "search=true; auto=true", secret: "match=false", want: true},
		{own: "search=true; auto=false", secret: "match=true", want: true},
		{secret: "match=true"},

		{own: "auto=true; exclude=a, db-main"},
		{own: "list=db-main; exclude=db-main"},
		{own: "auto=true; exclude=db-.*", want: true},
		{own: "auto=true; map-exclude=db-main", want: true},
		{own: "list=db-main", secret: "ignore=true"},
		{own: "auto=true", secret: "ignore=True", want: true},
		{own: "auto=true; ignore=true", want: true},

		{template: "auto=true", want: true},
		{template: "list=db-.*", want: true},
		{template: "search=true", secret: "match=true", want: true},
		{own: "auto=false", template: "auto=true"},
		{own: "list=", template: "auto=true"},
		{own: "search=false", template: "list=db-main"},
		{own: "map-list=a; map-typed=true", template: "auto=true", want: true},
		{own: "exclude=db-main", template: "auto=true"},
		{template: "auto=true; exclude=db-main", want: true},
	} {
		rule := reloader.SecretKeys.Rule(annotations(c.own), annotations(c.template))
		marks := reloader.MarksOf(func(key string) string { value, _ := annotations(c.secret)(key); return value })
		claims := reloader.Claims{Covered: rule.Covers(reloader.ParseList(rule.List), "db-main", marks), Excluded: rule.Excludes("db-main"), Ignored: marks.Ignore}
		if got := claims.Covered && !claims.IsExempt(); got != c.want || got && rule.AskedBy == "" {
			t.Errorf("%+v: got %t from %+v", c, got, rule)
		}
	}
}

func TestAListTellsNamesFromPatternsAndFaults(t *testing.T) {
	list := reloader.ParseList("db, demo.tls, api-.*, *, ,(")
	if !slices.Equal(list.Names, []string{"db", "demo.tls"}) || !slices.Equal(list.Invalid, []string{"("}) {
		t.Errorf("got the names %q and the faults %q", list.Names, list.Invalid)
	}
}
