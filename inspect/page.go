package inspect

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"
	"sync"
)

var (
	//go:embed page/index.html
	indexHTML string
	//go:embed page/style.css
	styleCSS string
	//go:embed page/widgets.js
	widgetsJS string
	//go:embed page/views.js
	viewsJS string
	//go:embed page/app.js
	appJS string
)

type document struct {
	html   []byte
	policy string // lets it run its own script and style, and ask its own server, and nothing else
}

// page puts the script and the style into the HTML, so that it needs no other path.
var page = sync.OnceValue(func() document {
	// A browser hashes the text after it has dropped any carriage returns.
	script := strings.ReplaceAll(widgetsJS+viewsJS+appJS, "\r", "")
	style := strings.ReplaceAll(styleCSS, "\r", "")
	return document{
		html: []byte(strings.NewReplacer("/*script*/", script, "/*style*/", style).Replace(indexHTML)),
		policy: "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
			"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
			"; require-trusted-types-for 'script'; trusted-types 'none'",
	}
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
