# In namespaces labelled env=production, releases go forward only in office hours, a person approves
# each promotion, and what is promoted is guarded.
apiVersion: penstock.dev/v1alpha1
kind: ReleasePolicy
metadata:
  name: production
spec:
  namespaceSelector:
    matchLabels: {env: production}
  windows:
    - {days: [Mon-Thu], start: "09:00", end: "16:30", timeZone: Europe/Berlin}
    - {days: [Fri], start: "09:00", end: "12:00", timeZone: Europe/Berlin}
  approval:
    before: Promotion
  defaults:
    guard: 15m
