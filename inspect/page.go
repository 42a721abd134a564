package inspect

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
)

//go:embed page
var pageFiles embed.FS

// scripts lists the page's modules, each after those that it needs as it loads.
var scripts = []string{
	"dom", "format", "state", "charts", "frozen", "tables",
	"connections", "calls", "replication", "nodes", "streams", "rooms", "app", "input",
}

// linkage matches what joins one module to another. Without that they run as one.
var linkage = regexp.MustCompile(`(?m)^import [^;]*;\n|^export `)

type document struct {
	html   []byte
	policy string // lets it run its own script and style, and ask its own server, and nothing else
}

// page puts the script and the style into the HTML, so that it needs no other path.
var page = sync.OnceValue(func() document {
	var script string
	for _, name := range scripts {
		script += linkage.ReplaceAllString(pageFile(name+".js"), "")
	}
	style := pageFile("style.css")
	return document{
		html: []byte(strings.NewReplacer("/*script*/", script, "/*style*/", style).Replace(pageFile("index.html"))),
		policy: "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
			"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
			"; require-trusted-types-for 'script'; trusted-types 'none'",
	}
})

func pageFile(name string) string {
	text, err := pageFiles.ReadFile("page/" + name)
	if err != nil {
		panic(err) // the files are part of the build
	}
	return strings.ReplaceAll(string(text), "\r", "") // a browser drops these before it hashes a script
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
