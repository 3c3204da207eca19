# Add to .gitlab-ci.yml. It says what a merge request widens, and fails on a high finding.
scopedrift:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    - go install github.com/scopedrift/scopedrift/cmd/scopedrift@latest
  script:
    - scopedrift check registers --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --format markdown > scopedrift.md || test $? -eq 3
    - scopedrift check registers --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --fail-on high
  artifacts:
    when: always
    expose_as: scopedrift
    paths: [scopedrift.md]
