package cli

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"biller/internal/importer"
)

// archive writes a ZIP file of any length in constant memory. A zip.Writer remembers every file for the directory at
// the end, which for a million is over 200 MB. So each batch is written as an archive by itself, at its place in the
// whole. Its files go out, and its part of the directory waits for the end.
type archive struct {
	out     io.Writer
	written int64
	files   uint64
	batch   bytes.Buffer // its memory serves one batch after another

	// The directory so far: its start in a scratch file if it has outgrown memory, and then the rest.
	scratch       *importer.Scratch
	scratchSize   int64
	scratchFailed bool // the folder is full or cannot be written, so the rest stays in memory
	directory     bytes.Buffer
	directorySize int64
}

// directoryInMemory is enough for some ten thousand files.
const directoryInMemory = 1 << 20

// The records that end a ZIP file, as sections 4.3.14 to 4.3.16 of PKWARE's APPNOTE.TXT have them.
type (
	zip64End struct {
		Signature               uint32
		RestSize                uint64
		MadeBy, NeedsVersion    uint16
		Disk, DirectoryDisk     uint32
		FilesOnDisk, Files      uint64
		DirectorySize, Position uint64
	}
	zip64Locator struct {
		Signature, Disk uint32
		Position        uint64
		Disks           uint32
	}
	zipEnd struct {
		Signature               uint32
		Disk, DirectoryDisk     uint16
		FilesOnDisk, Files      uint16
		DirectorySize, Position uint32
		CommentSize             uint16
	}
	// longEnd is how a file ends that has a number too large for zipEnd.
	longEnd struct {
		Long    zip64End
		Locator zip64Locator
		Short   zipEnd
	}
)

// addBatch adds the files that fill writes, which must fit in memory.
func (a *archive) addBatch(fill func(*zip.Writer) error) error {
	batch := &a.batch
	batch.Reset()
	w := zip.NewWriter(batch)
	w.SetOffset(a.written)
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	end, err := readEnd(batch.Bytes())
	if err != nil {
		return err
	}
	n, err := a.out.Write(batch.Next(int(int64(end.Position) - a.written)))
	if err != nil {
		return err
	}
	a.written += int64(n)
	a.files += end.Files
	a.addToDirectory(batch.Next(int(end.DirectorySize)))
	return nil
}

// readEnd returns the number of an archive's files, and the size and position of its directory.
func readEnd(file []byte) (zip64End, error) {
	var short zipEnd
	_, err := binary.Decode(file[len(file)-binary.Size(short):], binary.LittleEndian, &short)
	if err != nil || short.Files < math.MaxUint16 && short.Position < math.MaxUint32 {
		return zip64End{
			Files: uint64(short.Files), DirectorySize: uint64(short.DirectorySize), Position: uint64(short.Position),
		}, err
	}
	var end longEnd
	_, err = binary.Decode(file[len(file)-binary.Size(end):], binary.LittleEndian, &end)
	return end.Long, err
}

func (a *archive) addToDirectory(entries []byte) {
	a.directorySize += int64(len(entries))
	a.directory.Write(entries)
	if a.directory.Len() >= directoryInMemory && !a.scratchFailed {
		a.scratchFailed = a.moveToScratch() != nil
	}
}

// moveToScratch leaves in memory whatever it cannot write.
func (a *archive) moveToScratch() error {
	if a.scratch == nil {
		scratch, err := importer.NewScratch()
		if err != nil {
			return err
		}
		a.scratch = &scratch
	}
	n, err := a.directory.WriteTo(a.scratch)
	a.scratchSize += n
	return err
}

// finish writes the directory.
func (a *archive) finish() error {
	var directory io.Reader = &a.directory
	if a.scratch != nil {
		directory = io.MultiReader(io.NewSectionReader(a.scratch, 0, a.scratchSize), directory)
	}
	if _, err := io.Copy(a.out, directory); err != nil {
		return err
	}
	size, position := uint64(a.directorySize), uint64(a.written)
	files := uint16(min(a.files, math.MaxUint16))
	short := zipEnd{
		Signature: 0x06054b50, FilesOnDisk: files, Files: files,
		DirectorySize: uint32(min(size, math.MaxUint32)), Position: uint32(min(position, math.MaxUint32)),
	}
	if short.Files < math.MaxUint16 && short.Position < math.MaxUint32 {
		return binary.Write(a.out, binary.LittleEndian, short)
	}
	const version, restSize = 45, 44 // 4.5 brought ZIP64; the record's size leaves out its first two fields
	return binary.Write(a.out, binary.LittleEndian, longEnd{
		Long: zip64End{
			Signature: 0x06064b50, RestSize: restSize, MadeBy: version, NeedsVersion: version,
			FilesOnDisk: a.files, Files: a.files, DirectorySize: size, Position: position,
		},
		Locator: zip64Locator{Signature: 0x07064b50, Position: position + size, Disks: 1},
		Short:   short,
	})
}

// close removes the scratch file.
func (a *archive) close() {
	if a.scratch != nil {
		_ = a.scratch.Close() // nothing is read from it again
	}
}
