apiVersion: v1
kind: Service
metadata:
  {{- include "hostdrift.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hostdrift.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
