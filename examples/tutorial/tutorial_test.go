package tutorial

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/internal/browsertest"
)

const status = `document.querySelector("p").textContent`

const gold, cyan, tomato = "255,215,0,255", "0,255,255,255", "255,99,71,255"

// shows is true in a page whose canvas has a colour at x, halfway down.
func shows(colour string, x int) string {
	return fmt.Sprintf(`document.querySelector("canvas").getContext("2d").getImageData(%d, 200, 1, 1).data.join() === %q`, x, colour)
}

// watchStride keeps how far the player has moved within the last call of steer, before the server could answer.
const watchStride = `import("/farcall/farcall.js").then(({ Motion }) => {
  const { steer } = Motion.prototype;
  Motion.prototype.steer = function (me, keys) {
    const before = me.X;
    steer.call(this, me, keys);
    if (me.X !== before) window.stride = me.X - before;
  };
})`

func TestEachStepDoesWhatItSays(t *testing.T) {
	r := followTutorial(t)
	var urls []string
	for _, s := range r.steps {
		urls = append(urls, r.start(s))
	}
	require.Len(t, urls, 6)

	t.Run("in a browser", func(t *testing.T) {
		page := browsertest.Open(t)
		open := func(step int) {
			page.Go(urls[step-1])
			page.Await(status + ` === "Hello, browser" && ` + shows(gold, 300))
		}
		runUntil := func(key, condition string) {
			defer page.Hold(key)()
			page.Await(condition)
		}

		open(3)

		open(4)
		page.Await(shows(cyan, 100))
		runUntil("KeyA", shows(cyan, 0))
		page.Text(`document.body.append(Object.assign(document.createElement("iframe"), { src: "/" }))`) // a second player
		page.Await(shows(tomato, 100))

		open(5)
		runUntil("KeyD", status+`.startsWith("Scores: ")`)

		open(6)
		page.Text(watchStride)
		runUntil("KeyD", "window.stride === 3")

		r.replace("step6/index.html", "at + 3", "at + 6")
		page.Go(urls[5])
		page.Await(status + ` === "Hello, browser"`)
		runUntil("KeyA", status+` === "The server has corrected X"`)
	})
}
