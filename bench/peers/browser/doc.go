// Package browser tests the relay's page, and other people's players, in headless
// Chromium. The tests are skipped unless chromium and ffmpeg are on the PATH.
//
//	PLAYERS      a directory in which npm has installed shaka-player, @moq/net,
//	             @moq/watch and esbuild; without it their tests are skipped
//	SCREENSHOTS  a directory for pictures of the page, if they are wanted
package browser
