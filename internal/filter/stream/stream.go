// Package stream reads a stream of Kubernetes manifests, records edits to it,
// and writes it back with every byte that was not edited intact.
//
// It reads YAML as Kubernetes does: YAML 1.1, aliases and merge keys expanded,
// the last of two equal keys winning. Edits are spliced into the original text,
// and in all but the plainest cases checked by parsing the result. A document that cannot be spliced is
// re-encoded, alone.
package stream

import (
	"bytes"
	"iter"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// Input is a file, or standard input.
type Input struct {
	// Name is used in messages. It may be empty.
	Name string
	Data []byte
}

// Stream is the documents of any number of inputs, in order.
type Stream struct {
	// Objects are the Kubernetes objects, with Lists unwrapped.
	Objects []*Object
	// Function means that the stream is a ResourceList from kustomize.
	Function bool
	// FunctionConfig is that ResourceList's functionConfig, or nil.
	FunctionConfig *Object

	documents []*document
}

// Read parses the inputs. CustomResourceDefinitions are kept without being parsed.
func Read(inputs ...Input) (*Stream, error) {
	s, size := &Stream{}, 0
	for _, in := range inputs {
		size += len(in.Data)
		text, err := decodeText(in)
		if err != nil {
			return nil, err
		}
		s.documents = append(s.documents, split(in.Name, text, len(inputs) > 1)...)
		if len(s.documents) > maxDocuments {
			return nil, errTooManyDocuments
		}
	}
	if err := checkCounts(s.documents, size); err != nil {
		return nil, err
	}
	budget := newAliasBudget(size)
	if err := inParallel(s.documents, func(_ int, d *document) error { return d.read(budget) }); err != nil {
		return nil, err
	}
	for _, d := range s.documents {
		s.Objects = append(s.Objects, d.objects...)
		if d.resourceList != nil {
			s.Function = true
			if config := d.resourceList.Get("functionConfig"); config.Len() > 0 {
				s.FunctionConfig = newObject(d, config)
			}
		}
	}
	return s, nil
}

// Documents yields the text of each document as it was read, and its objects.
func (s *Stream) Documents() iter.Seq2[string, []*Object] {
	return func(yield func(string, []*Object) bool) {
		for _, d := range s.documents {
			if !yield(d.whole, d.objects) {
				return
			}
		}
	}
}

// Append adds an object at the end of the stream: to the last document if that
// is a List, else as a document of its own, with source as its "# Source:".
func (s *Stream) Append(object *Node, source string) {
	if len(s.documents) == 0 {
		s.documents = append(s.documents, &document{})
	}
	last := s.documents[len(s.documents)-1]
	for i := len(s.documents) - 1; i >= 0; i-- {
		if !isBlank(s.documents[i].body) {
			last = s.documents[i]
			break
		}
	}
	if last.items == nil {
		last.added = append(last.added, addition{object, source})
		return
	}
	e := last.items.edit()
	e.appended = append(e.appended, object)
}

// Bytes returns the stream with its edits made, in UTF-8.
func (s *Stream) Bytes() ([]byte, error) {
	texts := make([]string, len(s.documents))
	err := inParallel(s.documents, func(i int, d *document) (err error) {
		texts[i], err = d.write()
		return err
	})
	if err != nil {
		return nil, err
	}
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	out := bytes.NewBuffer(make([]byte, 0, size))
	for i, d := range s.documents {
		if d.joined {
			d.separate(out, texts[i])
		}
		out.WriteString(texts[i])
	}
	return out.Bytes(), nil
}

// separate keeps the first document of a file apart from the file before it.
// A leading "---" also tells kubectl that a stream which opens with JSON is YAML.
func (d *document) separate(out *bytes.Buffer, text string) {
	if out.Len() > 0 && !bytes.HasSuffix(out.Bytes(), []byte("\n")) {
		out.WriteString(d.newline())
	}
	if text != "" && d.head == "" && (out.Len() > 0 || opensWithBrace(text)) {
		out.WriteString(startMarker + d.newline())
	}
}

func opensWithBrace(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, whitespace), "{")
}

// inParallel runs work on every document, and returns the error of the first
// one that fails.
func inParallel(documents []*document, work func(int, *document) error) error {
	errs := make([]error, len(documents))
	var next atomic.Int64
	var failed atomic.Bool
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(documents)) {
		workers.Go(func() {
			for !failed.Load() {
				i := int(next.Add(1)) - 1
				if i >= len(documents) {
					return
				}
				if errs[i] = work(i, documents[i]); errs[i] != nil {
					failed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
