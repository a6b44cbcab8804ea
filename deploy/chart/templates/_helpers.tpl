{{/* Objects have fixed names: a cluster can hold only one scheduler called volume-scheduler. */}}

{{/* An image's full name, from (list values defaultTag). */}}
{{- define "volume-scheduler.image" -}}
{{- $image := first . -}}
{{- if regexMatch "[:@][^/]*$" $image.repository -}}
{{- fail (printf "the repository %q holds a tag or digest: give that as the image's tag or digest" $image.repository) -}}
{{- else if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default (last .) }}
{{- end -}}
{{- end -}}

{{/* The upstream release behind a version such as v1.34.3-eks-113cf36, v1.34.3+k3s1 or 1.35. */}}
{{- define "volume-scheduler.kubeVersion" -}}
{{- $version := semver .Capabilities.KubeVersion.Version -}}
{{- $stage := regexFind `^(alpha|beta|rc)\.\d+` $version.Prerelease -}}
v{{ $version.Major }}.{{ $version.Minor }}.{{ $version.Patch }}{{ with $stage }}-{{ . }}{{ end }}
{{- end -}}

{{- define "volume-scheduler.podSecurityContext" -}}
{{- $context := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- /* The scheduler's image names no user. OpenShift assigns one, and refuses any other. */ -}}
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- $context = merge $context (dict "runAsUser" 65532 "runAsGroup" 65532) -}}
{{- end -}}
{{ mergeOverwrite $context .Values.podSecurityContext | toYaml }}
{{- end -}}

{{/* The extender's settings file, which always names every profile of the scheduler. */}}
{{- define "volume-scheduler.settings" -}}
{{- $settings := .Files.Get "files/settings.yaml" | fromYaml -}}
{{- range $key, $value := .Values.settings -}}
{{- if not (hasKey $settings $key) -}}
{{- fail (printf "settings.%s is unknown. The keys are %s." $key (keys $settings | sortAlpha | join ", ")) -}}
{{- end -}}
{{- end -}}
{{- $names := .Values.settings.schedulerNames | default list -}}
{{- range (include "volume-scheduler.schedulerConfig" . | fromYaml).profiles -}}
{{- $names = append $names .schedulerName -}}
{{- end -}}
{{ set (deepCopy .Values.settings) "schedulerNames" (uniq $names) | toYaml }}
{{- end -}}

{{/* files/scheduler.yaml, with a second profile that samples nodes as stock does. */}}
{{- define "volume-scheduler.schedulerConfig" -}}
{{- $config := .Files.Get "files/scheduler.yaml" | fromYaml -}}
{{- $_ := set $config.leaderElection "resourceNamespace" .Release.Namespace -}}

{{- /* It is there whatever optIn is, so that leaving `all` strands no Pending pod. */ -}}
{{- $full := first $config.profiles -}}
{{- $sampled := dict "schedulerName" "volume-scheduler-sampled" "percentageOfNodesToScore" 0 "plugins" $full.plugins "pluginConfig" list -}}
{{- range $full.pluginConfig -}}
{{- if ne .name "DefaultPreemption" -}}
{{- $_ := set $sampled "pluginConfig" (append $sampled.pluginConfig .) -}}
{{- end -}}
{{- end -}}
{{- $_ := set $config "profiles" (list $full $sampled) -}}

{{- /* The scheduler must wait for a bind longer than the extender does. */ -}}
{{- with .Values.settings.bindTimeoutSeconds -}}
{{- $_ := set (last $config.extenders) "httpTimeout" (printf "%ds" (add (int .) 30)) -}}
{{- end -}}
{{ mergeOverwrite $config .Values.scheduler.config | toYaml }}
{{- end -}}
