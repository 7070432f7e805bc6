{{/* Puts the values where KKP's templates look for them, with the types that they have there. */}}
{{- define "kkp.data" -}}
{{- if not (hasKey . "Cluster") -}}
  {{- range $key, $value := deepCopy (pick .Values "Cluster" "Credentials" "Variables" "DatacenterName" "SeedName") -}}
    {{- $_ := set $ $key $value -}}
  {{- end -}}
  {{- $_ := set .Cluster "Version" (semver .Cluster.Version) -}}
  {{- $_ = set .Cluster "MajorMinorVersion" (printf "%d.%d" .Cluster.Version.Major .Cluster.Version.Minor) -}}
  {{- $_ = set .Cluster.Address "Port" (int .Cluster.Address.Port) -}}
  {{- range $key := list "NodeCIDRMaskSizeIPv4" "NodeCIDRMaskSizeIPv6" -}}
    {{- $_ = set $.Cluster.Network $key (int (get $.Cluster.Network $key)) -}}
  {{- end -}}
  {{- $_ = set .Cluster.Network "ConfigHash" (include "kkp.network" .Cluster.Network | sha1sum) -}}
{{- end -}}
{{- end -}}

{{/* The JSON that KKP hashes, with its keys in the same order, so that taking over restarts no pod. */}}
{{- define "kkp.network" -}}
{{- $pairs := list -}}
{{- range $key := splitList " " "DNSDomain DNSClusterIP DNSResolverIP PodCIDRBlocks ServiceCIDRBlocks ProxyMode StrictArp DualStack PodCIDRIPv4 PodCIDRIPv6 NodeCIDRMaskSizeIPv4 NodeCIDRMaskSizeIPv6 IPAMAllocations NodePortRange" -}}
  {{- $json := toJson (get $ $key) -}}
  {{- if hasSuffix "Blocks" $key -}}
    {{- $json = toJson (sortAlpha (get $ $key)) -}}
  {{- else if eq $key "StrictArp" -}}
    {{- $json = default "null" $.StrictArp -}}
  {{- else if eq $key "IPAMAllocations" -}}
    {{- $all := list -}}
    {{- range $name, $one := $.IPAMAllocations -}}
      {{- $all = printf `%q:{"Type":%q,"CIDR":%q,"Addresses":%s}` $name $one.Type (default "" $one.CIDR) (toJson $one.Addresses) | append $all -}}
    {{- end -}}
    {{- $json = printf "{%s}" (join "," $all) -}}
  {{- end -}}
  {{- $pairs = printf "%q:%s" $key $json | append $pairs -}}
{{- end -}}
{{- printf "{%s}" (join "," $pairs) -}}
{{- end -}}

{{/* An image's full name. Another registry is a matter for the Addon's images. */}}
{{- define "kkp.image" -}}
{{- if not (contains "/" .) -}}docker.io/library/{{ . -}}
{{- else if regexMatch "^docker\\.io/[^/]+$" . -}}{{ replace "/" "/library/" . -}}
{{- else if regexMatch "^(localhost|[^/]*[.:][^/]*)/" . -}}{{ . -}}
{{- else -}}docker.io/{{ . -}}
{{- end -}}
{{- end -}}

{{/* KKP has the arguments of these two in the reverse of Helm's order. */}}
{{- define "kkp.join" -}}
{{- join (last .) (first .) -}}
{{- end -}}

{{/* In KKP, text that is no version matches nothing. */}}
{{- define "kkp.semverCompare" -}}
{{- if regexMatch "^v?[0-9]+(\\.[0-9]+){0,2}([-+].+)?$" (toString (first .)) -}}
{{- semverCompare (last .) (toString (first .)) -}}
{{- end -}}
{{- end -}}
