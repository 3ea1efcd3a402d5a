package render

import (
	"cmp"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
)

// Report says what a run did and why. As JSON it is what keyturn explain -o json
// prints. Objects are named as in "Deployment/web". Later releases may add fields.
type Report struct {
	// Secrets has each Secret in the stream, and each that a workload reads.
	// ConfigMaps are here if they are subject to pinning.
	Secrets []SecretReport `json:"secrets"`
	// Workloads has each workload that reads one of Secrets, or follows anything.
	Workloads []WorkloadReport `json:"workloads"`
	// Producers has each object that makes a controller write a Secret.
	Producers []ProducerReport `json:"producers"`
	// Added names the objects of the certificate chain.
	Added []string `json:"added"`
	// Warnings are one line each.
	Warnings []string `json:"warnings"`
	// TLSMode is the value of keyturn.dev/tls-mode under the Config's tls.lock.
	TLSMode string `json:"tlsMode,omitempty"`
	// TLSNotes are advice on the chain, a sentence or two each.
	TLSNotes []string `json:"tlsNotes,omitempty"`
}

// SecretReport says what happens to a Secret or a ConfigMap.
type SecretReport struct {
	Kind string `json:"kind"`
	// Namespace is empty if it is not known.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Action is "pinned", with a Copy, or "left", with a Reason and an Explanation.
	Action      string `json:"action"`
	Copy        string `json:"copy,omitempty"`
	Reason      string `json:"reason,omitempty"`
	Explanation string `json:"explanation,omitempty"`
	// Stamped means that it is left, and its readers roll by their ContentHash.
	Stamped bool `json:"stamped,omitempty"`
	// Consumers names the workloads that read it.
	Consumers []string `json:"consumers"`
	// OtherReaders names the Jobs, hooks and others that cannot roll, and read the original.
	OtherReaders []string `json:"otherReaders,omitempty"`
	// Notes are advice, such as on a consumer that fares otherwise than the rest.
	Notes []string `json:"notes,omitempty"`
}

// WorkloadReport says what makes a workload roll.
type WorkloadReport struct {
	Workload  string `json:"workload"`
	Namespace string `json:"namespace"`
	// Copies has the names of the copies that it reads.
	Copies []string `json:"copies"`
	// The hashes are the annotations of its pod template; of the first that has
	// one, if it has several.
	TLSHash       string `json:"tlsHash,omitempty"`
	EncryptedHash string `json:"encryptedHash,omitempty"`
	ContentHash   string `json:"contentHash,omitempty"`
	// Follow has the entries of its keyturn.dev/follow.
	Follow []string `json:"follow"`
	// RestartedBy names another controller that restarts it for a Secret, which
	// keyturn therefore leaves out of Follow.
	RestartedBy string `json:"restartedBy,omitempty"`
}

// ProducerReport says which Secret an object has written in the cluster.
type ProducerReport struct {
	Producer string `json:"producer"`
	// Namespace is that of Secret.
	Namespace string `json:"namespace"`
	// Secret is as in "Secret/demo.tls".
	Secret string `json:"secret"`
	// Issuer is a Certificate's issuer, and IssuerSecret the CA that this signs
	// with, if the stream says.
	Issuer       string `json:"issuer,omitempty"`
	IssuerSecret string `json:"issuerSecret,omitempty"`
}

func newReport(p *plan.Plan) *Report {
	r := &Report{
		Secrets:   make([]SecretReport, 0, len(p.Decisions)),
		Workloads: make([]WorkloadReport, 0, len(p.Workloads)),
		Producers: producerReports(p.Inventory),
		Added:     []string{},
		Warnings:  append([]string{}, p.Warnings...),
		TLSMode:   p.TLSMode,
		TLSNotes:  p.Chain.Notes,
	}
	for _, d := range p.Decisions {
		r.Secrets = append(r.Secrets, secretReport(p, d))
	}
	for _, w := range p.Workloads {
		if report, matters := workloadReport(p, w); matters {
			r.Workloads = append(r.Workloads, report)
		}
	}
	for _, o := range p.Chain.Objects {
		r.Added = append(r.Added, o.Title())
	}
	return r
}

func secretReport(p *plan.Plan, d *plan.Decision) SecretReport {
	s := SecretReport{Kind: string(d.Kind), Namespace: d.Namespace, Name: d.Name, Action: "pinned", Copy: d.Copy, Stamped: d.Stamped, Consumers: []string{}}
	if d.Reason != nil {
		s.Action, s.Reason, s.Explanation = "left", d.Reason.Name, d.Explanation()
	}
	for _, w := range d.Readers {
		s.Consumers = append(s.Consumers, w.Title())
	}
	slices.Sort(s.Consumers)
	for _, w := range d.FixedReaders {
		s.OtherReaders = append(s.OtherReaders, w.Title())
	}
	slices.Sort(s.OtherReaders)
	s.Notes = p.Notes(d)
	return s
}

func workloadReport(p *plan.Plan, w *plan.Workload) (report WorkloadReport, matters bool) {
	report = WorkloadReport{
		Workload:  w.Title(),
		Namespace: p.Inventory.NamespaceOf(w.Object),
		Copies:    []string{},
		Follow:    strings.Fields(strings.ReplaceAll(w.Follows.String(), ",", " ")),
	}
	for _, read := range w.Reads {
		if d := p.DecisionFor(read.Secret); d != nil {
			matters = matters || read.Active()
			if d.Reason != nil && d.Reason.Follows && read.Active() && report.RestartedBy == "" {
				report.RestartedBy = w.Restarter(d.Secret)
			}
			if p.NameFor(read) == d.Copy {
				report.Copies = append(report.Copies, d.Copy)
			}
		}
	}
	slices.Sort(report.Copies)
	report.Copies = slices.Compact(report.Copies)
	for _, s := range w.Stamps {
		report.TLSHash, report.EncryptedHash = cmp.Or(report.TLSHash, s.TLSHash), cmp.Or(report.EncryptedHash, s.EncryptedHash)
		report.ContentHash = cmp.Or(report.ContentHash, s.ContentHash)
	}
	return report, matters || len(report.Copies)+len(report.Follow) > 0 || report.ContentHash != ""
}

func producerReports(inv *inventory.Inventory) []ProducerReport {
	type issuer struct{ namespace, title string }
	authorities := map[issuer]string{}
	for _, o := range inv.Objects {
		if o.Kind == "Issuer" {
			if secret := o.Get("spec", "ca", "secretName").Text(); secret != "" {
				authorities[issuer{inv.NamespaceOf(o), o.Title()}] = "Secret/" + secret
			}
		}
	}
	reports := []ProducerReport{}
	for _, p := range inv.Producers {
		r := ProducerReport{Producer: p.Title(), Namespace: p.Secret.Namespace, Secret: string(p.Secret.Kind) + "/" + p.Secret.Name}
		if ref := p.Get("spec", "issuerRef"); inventory.IsCertificate(p.Object) && ref.Exists() {
			r.Issuer = cmp.Or(ref.Get("kind").Text(), "Issuer") + "/" + ref.Get("name").Text()
			r.IssuerSecret = authorities[issuer{r.Namespace, r.Issuer}]
		}
		reports = append(reports, r)
	}
	return reports
}
