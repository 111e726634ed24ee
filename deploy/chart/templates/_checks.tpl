{{/* What the server would refuse at its start, where values.schema.json cannot say so. */}}
{{- define "hostdrift.checkValues" -}}
{{- if eq (int .port) (int .healthPort) }}{{ fail "port and healthPort must differ" }}{{ end }}

{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 }}
{{- $settle := toString .settle }}
{{- $total := 0.0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" $settle -1 }}
{{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- /* The server adds in binary, where fractions that make just 24h can come to a little more. */}}
{{- if gt $total (ternary 86399999.0 86400000.0 (contains "." $settle)) }}
{{- fail "settle must be at most 24h" }}
{{- end }}
{{- end }}
