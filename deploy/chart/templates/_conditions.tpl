{{/*
The decisions of src/admission in CEL, so that an object that needs nothing causes no call.
`a.?b` guards a field as `has(a.b)` does.
*/}}

{{- define "hostdrift.controlled" -}}
object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
{{- end }}

{{- define "hostdrift.notAControlledReplicaSet" -}}
- name: not-a-controlled-replica-set
  expression: |-
    !(request.kind.kind in ['ReplicaSet', 'ReplicationController']
      && {{ include "hostdrift.controlled" . }})
{{- end }}

{{/* Takes the path to the object that holds `template`. */}}
{{- define "hostdrift.templateNeedsChange" -}}
{{- $key := include "hostdrift.label" . | squote -}}
{{- $network := printf "%s.?template.?spec.?hostNetwork.orValue(false)" . -}}
{{- $label := printf "%s.?template.?metadata.?labels[?%s]" . $key -}}
object{{ $network }}
? !object{{ $label }}.hasValue() && (
    request.operation == 'CREATE'
    || oldObject{{ $label }}.orValue('') == 'true'
    || !oldObject{{ $network }})
: request.operation == 'UPDATE'
  && oldObject{{ $network }}
  && object{{ $label }}.orValue('') == 'true'
  && !object{{ . }}.?selector[?{{ $key }}].hasValue()
  && !object{{ . }}.?selector.?matchLabels[?{{ $key }}].hasValue()
  && !object{{ . }}.?selector.?matchExpressions.orValue([])
       .exists(e, e.key == {{ $key }} && e.operator in ['In', 'Exists'])
{{- end }}

{{/* Takes the paths to the objects that have metadata. */}}
{{- define "hostdrift.introducesAnnotation" -}}
{{- range $index, $holder := . }}
{{- $annotations := printf "%s.?metadata.?annotations" $holder }}
{{- if $index }}
|| {{ end -}}
object{{ $annotations }}.orValue({}).exists(key,
  key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
    || oldObject{{ $annotations }}[?key]
       != object{{ $annotations }}[?key]))
{{- end }}
{{- end }}
