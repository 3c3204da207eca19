# yaml-language-server: $schema=https://raw.githubusercontent.com/scopedrift/scopedrift/main/schemas/config.json
#
# Every setting is optional; the values shown are the defaults. docs/configuration.md lists them all.

# How far back use counts, and calls are judged.
# window: 90d

# Days of request logs needed before anything is called unused, and how old those logs may be.
# min_observed: 30d
# max_log_age: 7d

# When a token is stale: idle for this long, or never used at this age.
# stale_after: 90d
# never_used_after: 30d

# Calls older than this are pruned from the store.
# retain: 400d

# Token owners that are machine accounts, and so not reported as personal-token. * is a wildcard.
# service_accounts: []

# When "scopedrift serve" runs, in UTC.
# schedule: "0 2 * * *"
