package container

import "fmt"

// A Defect is what is wrong with a stream's bytes, as opposed to a failure to read them.
type Defect struct {
	Cause string
	// Mend is the end of an ffmpeg command, after its input, that makes a good
	// file of the bad one. It is empty if none does.
	Mend string
}

func (d *Defect) Error() string { return d.Cause }

const (
	fragmentFlags = "-movflags cmaf+empty_moov+default_base_moof+frag_every_frame+skip_trailer"

	remuxMP4  = "-c copy " + fragmentFlags + " mended.mp4"
	remuxIVF  = "-c copy mended.ivf"
	encodeMP4 = "-c:v libx264 -pix_fmt yuv420p -c:a aac " + fragmentFlags + " mended.mp4"
	noMend    = ""
)

func defectf(mend, format string, args ...any) error {
	return &Defect{Cause: fmt.Sprintf(format, args...), Mend: mend}
}
