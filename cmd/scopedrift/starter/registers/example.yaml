# yaml-language-server: $schema=https://raw.githubusercontent.com/scopedrift/scopedrift/main/schemas/register.json
#
# One register for each task that an agent does. Change this one to fit yours, or let
# "scopedrift suggest CREDENTIAL" draft one from the logs. "scopedrift check" lints it.
task: bump a dependency and ask for review
resource: your-org/your-repo
credentials: [your-token-name] # its id, name, owner/name, role or app
owner: your-team
environment: staging # production also needs approver and rollback

calls:
  # {name} and * match one segment of a path, ** any remainder.
  - method: GET
    path: /repos/your-org/your-repo/contents/**
    purpose: read the lockfile
    permission: contents:read
  - method: POST
    path: /repos/your-org/your-repo/pulls
    purpose: ask for review
    permission: pull_requests:write
    constraint: base is main; head starts with agent/
    enforced_by: ruleset # no scope can enforce a constraint, so say what does

# The dangerous calls next to those above. They win over calls.
forbidden_calls:
  - DELETE /repos/your-org/your-repo
  - PUT /repos/your-org/your-repo/pulls/{number}/merge
