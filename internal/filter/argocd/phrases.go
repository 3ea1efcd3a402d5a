package argocd

// The pieces of each library's errors that cannot hold a value. To make an
// error more readable, add its fixed words here; never a wildcard over input.

var yamlPhrases = []string{
	`error (converting YAML to JSON|unmarshaling JSON)|while decoding JSON|\b(yaml|json):|\bline \d+:|unmarshal errors`,
	`(did not find|could not find) expected (key|node content|':'|'-' indicator|',' or '[\]}]'|<document start>|` +
		`comment or line break|alphabetic or numeric character|whitespace or line break|hexdecimal number)`,
	`(mapping values|mapping keys|block sequence entries) are not allowed in this context`,
	`found (character that cannot start any token|unexpected (end of stream|document indicator)|unknown escape character|` +
		`a tab character (that violates indentation|where an indentation space is expected))`,
	`unknown anchor|invalid map key|control characters are not allowed|invalid (leading|trailing) UTF-8 octet`,
	`mapping key "[\w./-]+" already defined at line \d+|unexpected (EOF|end of JSON input)|invalid character`,
	`cannot unmarshal (string|number|array|object|bool|!!\w+)`,
	`into Go (value|struct field [\w.]*) of type (map\[string\]interface \{\}|[\w.\[\]*]+)`,
	`no such file or directory|is a directory|permission denied|too many links`,
}

var helmPhrases = []string{
	// Loading.
	`cannot load (Chart\.(yaml|lock)|values\.yaml|requirements\.(yaml|lock))|Chart\.yaml file is missing`,
	`validation: (chart\.metadata\.\w+|dependenc(y|ies))|is required|is invalid|must be application or library`,
	`more than one dependency with name or alias "[\w-]+"|error unpacking subchart (tar )?[\w.+-]+ in [\w.-]+`,
	`chart file "[\w.+-]+" is larger than the maximum file size \d+|error evaluating symlink [\w./-]+`,
	`gzip: invalid header|chart requires kubeVersion: .* which is incompatible with Kubernetes v[\d.]+`,
	// Templates.
	`(template: |(parse|execution) error (at|in) \(|YAML parse error on )[\w.@+-]+/[\w./@+-]+(:\d+){0,2}\)?`,
	`executing "[\w./@+-]+" at <(\$?\w*(\.\w+)+|[a-z]\w*( "[\w.-]+" [.$]>)?)`,
	`error calling \w+|nil pointer evaluating (interface \{\}|[\w.*]+)(\.\w+)*|can't evaluate field \w+ in type [\w.*\[\]]+( \{\})?`,
	`function "\w+" not defined|undefined variable "\$\w+"|template: no template "[\w./-]+" associated with template "gotpl"`,
	`wrong type for value; expected [\w.*\[\]]+( \{\})?; got [\w.*\[\]]+( \{\})?|invalid value; expected [\w.*\[\]]+`,
	`wrong number of args for \w+: want \d+ got \d+|range can't iterate over|incompatible types for comparison`,
	`index of (untyped )?nil( pointer)?|len of nil pointer|unclosed action|unexpected \{\{(end|else)\}\}|unterminated quoted string`,
	`missing value for \w+|bad character|type mismatch on [\w.-]+`,
	// Schemas.
	`values don't meet the specifications of the schema\(s\) in the following chart\(s\):\n[\w.-]+:`,
	`(?m)^ *- at '[\w./~-]*':( (missing propert(y|ies)|additional properties) '[\w.-]+'(, '[\w.-]+')*( not allowed)?)?`,
	`got (string|number|boolean|object|array|null), want (string|number|integer|boolean|object|array|null| or )+`,
	`does not match pattern|value must be( one of)?|is not valid|\b(min|max)(imum|Length|Items):|'(anyOf|oneOf|allOf)' failed`,
}

var kustomizePhrases = []string{
	`accumulating (resources( from)?|components)|accumulation err=|recursed accumulation of path|merging (resources )?from( generator| path)?`,
	`couldn't make target for path|must (build at directory|resolve to a file)|not a valid directory|file is not directory`,
	`unable to find one of 'kustomization\.yaml', 'kustomization\.yml' or 'Kustomization' in directory`,
	`Found multiple kustomization files under|kustomization\.yaml is empty|invalid Kustomization|unknown field "\w+"`,
	`cycle detected: candidate root|contains visited root|new root|cannot be absolute|MalformedYAMLError|in File`,
	`may not add resource with an already registered id|no matches for Id|failed to find unique target for patch`,
	`no resource matches strategic merge patch|unable to parse SM or JSON patch from|failed to get the patch file from path`,
	`must specify (one of patch and path|a target for JSON patch)|patch and path can't be set at the same time`,
	`trouble configuring builtin \w+ with config|missing (metadata\.name|kind) in object|missing Resource metadata`,
	`(add|remove|replace|move|copy|test) operation does not apply|doc is missing (path|key)|missing value`,
	`loading KV pairs|(literal|file) sources|env source files|invalid literal source|expected key=value|has invalid utf8 bytes`,
	`illegally repeats the key|does not exist; cannot merge or replace|exists; behavior must be merge or replace`,
	`nothing selected by|unable to find field|fieldPath|is missing for replacement source|wrong (Node|node) [Kk]ind`,
	`HTTP Error: status code \d+|connection refused|no such host|panic:`,
	// An object's identity, as in Deployment.v1.apps/web.[noNs].
	`\b[A-Z]\w+\.(v\d\w*|\[noVer\])\.(\[noGrp\]|[a-z0-9.-]+)/[a-z0-9.:-]+\.(\[noNs\]|[a-z0-9-]+)`,
}

var (
	yamlRedactor      = newRedactor(yamlPhrases)
	helmRedactor      = newRedactor(yamlPhrases, helmPhrases)
	kustomizeRedactor = newRedactor(yamlPhrases, kustomizePhrases)
)
