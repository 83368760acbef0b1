package container

import "fmt"

// A Defect is what is wrong with a stream's bytes, as opposed to a failure to read them.
type Defect struct {
	Cause string
	Mend  Mend
}

func (d *Defect) Error() string { return d.Cause }

// A Mend is how ffmpeg makes a good stream of a bad one: the end of its
// command, after the input. Each is empty if there is no such command.
type Mend struct {
	File string // writes a file
	Pipe string // writes to standard output
}

// LiveFlags make ffmpeg write each frame of an MP4 as soon as it has it.
const LiveFlags = "-movflags cmaf+frag_every_frame"

var (
	noMend      = Mend{}
	remuxMP4    = toMP4("-c copy")
	encodeMP4   = toMP4("-c:v libx264 -pix_fmt yuv420p -c:a aac")
	encodeAudio = toMP4("-c:v copy -c:a aac")
	fragmentMP4 = Mend{File: "-c copy -movflags frag_keyframe+delay_moov mended.mp4", Pipe: remuxMP4.Pipe}
	remuxIVF    = Mend{File: "-c copy mended.ivf", Pipe: "-c copy -f ivf -"}
)

func toMP4(codecs string) Mend {
	return Mend{File: codecs + " mended.mp4", Pipe: codecs + " -f mp4 " + LiveFlags + " -"}
}

func defectf(mend Mend, format string, args ...any) error {
	return &Defect{Cause: fmt.Sprintf(format, args...), Mend: mend}
}
