package broadcast

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const small = "-s 320x180 "

func TestFFmpegThroughPipes(t *testing.T) {
	const (
		both = video + "-f lavfi -i sine=r=48000 -t 2 -g 20 -f mp4 " + small
		live = "-movflags cmaf+frag_every_frame"
	)
	for name, options := range map[string]string{
		"frag_keyframe":        h264 + small + "-movflags frag_keyframe",
		"empty_moov":           h264 + small + "-movflags frag_keyframe+empty_moov",
		"in real time":         "-re " + h264 + small + "-movflags frag_keyframe+empty_moov+default_base_moof",
		"omit_tfhd_offset":     h264 + small + "-movflags frag_keyframe+empty_moov+omit_tfhd_offset",
		"delay_moov":           h264 + small + "-movflags frag_keyframe+delay_moov+separate_moof",
		"negative_cts_offsets": h264 + small + "-movflags frag_keyframe+empty_moov+default_base_moof+negative_cts_offsets",
		"dash":                 h264 + small + "-movflags frag_keyframe+dash",
		"by duration":          h264 + small + "-frag_duration 250000",
		"ismv":                 h264 + small + "-f ismv",
		"every frame":          "-re " + h264 + small + live,
		"HEVC":                 both + "-c:v libx265 -preset ultrafast -x265-params log-level=0 " + live,
		"VP9 and Opus":         both + "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -c:a libopus " + live,
		"AV1":                  both + "-c:v libaom-av1 -usage realtime -cpu-used 8 " + live,
		"sound alone":          "-f lavfi -i sine -t 2 -f mp4 " + live,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			relay := startRelay(t)
			sub := relay.client(nil, "sub", "--output", "-", "--rules", "paper")
			sub.await("waiting for a publisher")
			encoder, pipe := startPiped(t, "ffmpeg", strings.Fields("-v error "+options+" -")...)
			var input bytes.Buffer
			relay.client(io.TeeReader(pipe, &input), "pub", "--input", "-").wait(0)
			encoder.wait(0)
			wantSameFrames(t, write(t, input.Bytes()), write(t, sub.wait(0)))
		})
	}
}

func TestFFmpegWithoutFlagsIsExplained(t *testing.T) {
	t.Parallel()
	_, pipe := startPiped(t, "ffmpeg", strings.Fields(h264+"-")...)
	pub := start(t, pipe, plait, "pub", "moqt://127.0.0.1:1", "--namespace", "a", "--input", "-")
	if pub.wait(2); !strings.HasSuffix(pub.log(), "-f mp4 -movflags cmaf+frag_every_frame -\n") || strings.Count(pub.log(), "\n") != 1 {
		t.Error(pub.log())
	}
}

// There is one keyframe in ten minutes, so a viewer that waited for the next would time out.
func TestLatePlayer(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	_, encoded := startPiped(t, "ffmpeg", strings.Fields("-v error -re "+h264+small+"-t 50 -g 18000 -sc_threshold 0 -movflags cmaf+frag_every_frame -")...)
	relay.client(encoded, "pub", "--input", "-").await("playing")

	sub, received := startPiped(t, plait, relay.args("sub", "--output", "-")...)
	player := start(t, received, "env", "SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy", "ffplay", "-nostats", "-vf", "showinfo", "-af", "ashowinfo", "-")
	received.Close()
	player.await(`showinfo.* n: *0 .*iskey:1`)
	player.await(`Parsed_showinfo.* n: *30 `)
	player.await(`ashowinfo.* n:40 `)
	player.kill()
	if sub.wait(0); strings.Contains(sub.log(), "pipe") {
		t.Error(sub.log())
	}
}

func TestOrdinaryFiles(t *testing.T) {
	t.Parallel()
	plain := encode(t, h264+small+"-t 2.5")
	subtitles := write(t, []byte("1\n00:00:00,200 --> 00:00:00,900\nhello\n"))
	subtitle := regexp.MustCompile(`00:00:00,200 --> .*\nhello`) // ffmpeg reads no subtitle's duration from fragments
	chapters := write(t, []byte(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=1000\ntitle=One\n"))
	cover := encode(t, "-f lavfi -i nullsrc=s=900x900,geq=random(1)*255:128:128 -frames 1 -c:v png -f image2")
	for name, options := range map[string]string{
		"moov last":   "-i " + plain + " -c copy -f mp4",
		"moov first":  "-i " + plain + " -c copy -f mp4 -movflags faststart",
		"QuickTime":   "-i " + plain + " -c copy -f mov",
		"no edits":    "-i " + plain + " -c copy -f mp4 -use_editlist 0",
		"cut":         "-ss 0.32 -i " + plain + " -c copy -f mp4", // 15 frames of sound, and within a group of pictures
		"late sound":  "-i " + plain + " -itsoffset 0.5 -i " + plain + " -map 0:v -map 1:a -c copy -f mp4",
		"sound alone": "-i " + plain + " -vn -c copy -f mp4",
		"with extras": "-i " + plain + " -i " + subtitles + " -i " + cover + " -i " + chapters + " -map 0 -map 1 -map 2 -map_chapters 3 " +
			"-c copy -c:s mov_text -disposition:v:1 attached_pic -timecode 01:00:00:00 -f mp4",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			input, output, relay := encode(t, options), filepath.Join(t.TempDir(), "output"), startRelay(t)
			sub := relay.client(nil, "sub", "--output", output)
			if name == "moov first" {
				data, _ := os.ReadFile(input) // an empty one would be refused
				relay.client(bytes.NewReader(data), "pub", "--input", "-").wait(0)
			} else {
				relay.client(nil, "pub", "--input", input).wait(0)
			}
			sub.wait(0)
			if want, got := shown(t, input), shown(t, output); strings.Count(want, "\n0,") < frames || got != want {
				t.Errorf("the input:\n%s\nand the output:\n%s", want, got)
			}
			if name == "with extras" && !subtitle.Match(ffmpeg(t, "-copyts -i "+output+" -f srt", "-").wait(0)) {
				t.Error("the subtitle is lost")
			}
		})
	}
}

// shown returns the times and hashes of the frames from time zero on. In a
// fragmented file, ffmpeg also gives those that an edit list puts before it.
func shown(t *testing.T, file string) (hashes string) {
	t.Helper()
	for _, kind := range []string{"V", "a"} {
		for line := range strings.Lines(decode(t, file, "-copyts", "-map", "0:"+kind+"?", "-fps_mode", "passthrough")) {
			if fields := strings.Fields(line); !strings.HasPrefix(fields[1], "-") {
				hashes += line
			}
		}
	}
	return hashes
}
