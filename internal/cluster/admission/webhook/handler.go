package webhook

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"keyturn.dev/keyturn/internal/cluster/admission"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// path is where the chart sends every request.
const path = "/admit"

// newHandler allows every request, with or without a patch.
func newHandler(registry kinds.Registry, log *slog.Logger) (http.Handler, error) {
	return ctrladmission.StandaloneWebhook(&ctrladmission.Webhook{
		// The library would answer a panic with a refusal. A broken connection fails open.
		RecoverPanic: new(false),
		Handler: ctrladmission.HandlerFunc(func(_ context.Context, request ctrladmission.Request) ctrladmission.Response {
			patch, err := patchFor(registry, request.AdmissionRequest)
			if err != nil {
				// Not the error itself, which can quote the object.
				log.Error("the webhook cannot read a request, and allows it unchanged",
					"kind", request.Kind.Kind, "namespace", request.Namespace, "name", request.Name)
			}
			return ctrladmission.Patched("", patch...)
		}),
	}, ctrladmission.StandaloneOptions{MetricsPath: path})
}

func patchFor(registry kinds.Registry, request admissionv1.AdmissionRequest) ([]jsonpatch.Operation, error) {
	kind, known := registry.Lookup(refs.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind})
	if !known || request.SubResource != "" || request.Object.Raw == nil {
		return nil, nil
	}
	var object, old admission.Object
	if err := kjson.Unmarshal(request.Object.Raw, &object); err != nil {
		return nil, err
	}
	if request.OldObject.Raw != nil {
		if err := kjson.Unmarshal(request.OldObject.Raw, &old); err != nil {
			return nil, err
		}
	}
	if kind.GroupKind == refs.Pod && request.Operation == admissionv1.Create {
		object = admission.Bind(object)
	} else {
		object = admission.Keep(kind, old, object)
	}
	admitted, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreatePatch(request.Object.Raw, admitted)
}
