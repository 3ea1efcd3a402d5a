package view

import (
	"fmt"
	"strings"

	"keyturn.dev/keyturn/render"
)

// ExplainTable says what happens to each Secret, and what else the filter writes.
func ExplainTable(r *render.Report, coloured bool) string {
	names := namespacesOf(r)
	var secrets, workloads []row
	pinned := 0
	for _, s := range r.Secrets {
		line := row{name: names.name(s.Namespace, secretName(s.Kind, s.Name)), verdict: s.Action}
		if s.Copy != "" {
			pinned++
			line.colour, line.details = green, []string{"as " + s.Copy}
		} else {
			line.colour, line.details = yellow, []string{s.Reason + ": " + s.Explanation}
		}
		if len(s.Consumers) > 0 {
			line.details = append(line.details, "read by "+strings.Join(s.Consumers, ", "))
		}
		if len(s.OtherReaders) > 0 {
			line.details = append(line.details, "the original is read, with no roll, by "+strings.Join(s.OtherReaders, ", "))
		}
		for _, note := range s.Notes {
			line.details = append(line.details, "note: "+note)
		}
		secrets = append(secrets, line)
	}
	for _, w := range r.Workloads {
		name := names.name(w.Namespace, w.Workload)
		for _, mark := range [][2]string{
			{"tls-hash", w.TLSHash},
			{"encrypted-hash", w.EncryptedHash},
			{"content-hash", w.ContentHash},
			{"follow", strings.Join(w.Follow, ", ")},
			{"restarted by", w.RestartedBy},
		} {
			if mark[1] != "" {
				workloads = append(workloads, row{name: name, verdict: mark[0], details: []string{mark[1]}})
				name = ""
			}
		}
	}
	p := page{coloured: coloured}
	p.table("SECRET", "ACTION", "DETAILS", secrets)
	p.table("WORKLOAD", "MARK", "VALUE", workloads)
	if len(r.Added) > 0 {
		p.paragraph("The chain adds " + strings.Join(r.Added, ", ") + ".")
	}
	for _, note := range r.TLSNotes {
		p.paragraph(note + ".")
	}
	if r.TLSMode != "" {
		p.paragraph("Every object is stamped with the TLS mode, which is " + r.TLSMode + ".")
	}
	if len(r.Secrets) == 0 {
		p.paragraph("The stream has no Secret, and no workload reads one.")
	} else {
		p.paragraph(fmt.Sprintf("%d pinned, %d left alone.", pinned, len(r.Secrets)-pinned))
	}
	return p.String()
}

func namespacesOf(r *render.Report) namer {
	names := namer{}
	for _, s := range r.Secrets {
		names[s.Namespace] = true
	}
	return names
}
