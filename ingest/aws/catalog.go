package aws

import (
	"cmp"
	_ "embed"
	"regexp"
	"strings"
	"sync"
)

var (
	//go:embed actions.tsv
	actionsTable string
	//go:embed operations.tsv
	operationsTable string
)

// knownAction is an IAM action. called: a known API operation takes it.
type knownAction struct {
	name   string
	called bool
}

// catalog holds what is known of IAM's actions. Its keys are in lower case.
type catalog struct {
	byName    map[string]knownAction
	byService map[string][]knownAction
	all       []knownAction
	// operations gives the actions of the operations that are not named after theirs.
	operations map[string][]string
}

// corrections are in the format of operations.tsv, and win over it: CloudTrail's own names for some operations,
// operations newer than the table, and those for which it lists actions that only some requests take.
const corrections = `s3:headobject	s3:GetObject
s3:copyobject	s3:PutObject
s3:deleteobjects	s3:DeleteObject
s3:deletebucketpublicaccessblock	s3:PutBucketPublicAccessBlock
s3:deleteaccountpublicaccessblock	s3:PutAccountPublicAccessBlock
s3:deletebucketownershipcontrols	s3:PutBucketOwnershipControls
s3:deletebucketintelligenttieringconfiguration	s3:PutIntelligentTieringConfiguration
sqs:deletemessagebatch	sqs:DeleteMessage
sqs:changemessagevisibilitybatch	sqs:ChangeMessageVisibility
lambda:invokewithresponsestream	lambda:InvokeFunction
bedrock:converse	bedrock:InvokeModel
bedrock:conversestream	bedrock:InvokeModelWithResponseStream
`

var actions = sync.OnceValue(func() *catalog {
	c := &catalog{byName: map[string]knownAction{}, byService: map[string][]knownAction{}, operations: map[string][]string{}}
	viaOperation := map[string]bool{}
	for line := range strings.Lines(operationsTable + corrections) {
		if fields := strings.Fields(line); fields[0] != "#" {
			c.operations[fields[0]], viaOperation[fields[1]] = fields[1:], true
		}
	}
	for line := range strings.Lines(actionsTable) {
		columns := strings.Split(line, "\t")
		service, first := columns[0], len(c.all)
		for column, names := range columns[1:] {
			for name := range strings.FieldsSeq(names) {
				name = service + ":" + name
				action := knownAction{name: name, called: column == 0 || viaOperation[name]}
				c.byName[strings.ToLower(name)], c.all = action, append(c.all, action)
			}
		}
		c.byService[service] = c.all[first:]
	}
	return c
})

// matching lists the known actions that a pattern matches.
func (c *catalog) matching(pattern string) []knownAction {
	if !isWildcard(pattern) {
		if action, ok := c.byName[strings.ToLower(pattern)]; ok {
			return []knownAction{action}
		}
		return nil
	}
	candidates := c.all
	if service, _, _ := strings.Cut(pattern, ":"); !isWildcard(service) {
		candidates = c.byService[strings.ToLower(service)]
	}
	var found []knownAction
	for _, action := range candidates {
		if covers(pattern, action.name) {
			found = append(found, action)
		}
	}
	return found
}

// spellings remembers wildcards, since every role with a managed policy repeats the same ones.
var spellings sync.Map

// spell gives an action or a pattern the letter case that AWS uses. IAM ignores case, and registers do not.
func spell(name string) string {
	service, rest, qualified := strings.Cut(name, ":")
	if qualified {
		name = strings.ToLower(service) + ":" + rest
	}
	if !isWildcard(name) {
		return cmp.Or(actions().byName[strings.ToLower(name)].name, name)
	}
	if known, ok := spellings.Load(name); ok {
		return known.(string)
	}
	name = strings.Clone(name) // It may be a view of a log record.
	best, votes := name, map[string]int{}
	if strings.Trim(rest, "*") != "" {
		for _, action := range actions().matching(name) {
			candidate := spellLike(name, action.name)
			if votes[candidate]++; votes[candidate] > votes[best] {
				best = candidate
			}
		}
	}
	spellings.Store(name, best)
	return best
}

// spellLike copies the letter case of an action onto a pattern that matches it.
func spellLike(pattern, action string) string {
	pieces, lower, at := strings.Split(pattern, "*"), strings.ToLower(action), 0
	for i, piece := range pieces {
		found := strings.Index(lower[at:], strings.ToLower(piece))
		if i == len(pieces)-1 {
			found = strings.LastIndex(lower[at:], strings.ToLower(piece))
		}
		if found < 0 || at+found+len(piece) > len(action) {
			return pattern
		}
		at += found + len(piece)
		pieces[i] = action[at-len(piece) : at]
	}
	return strings.Join(pieces, "*")
}

// prefixes gives the IAM prefix of the event sources that are not named after theirs.
var prefixes = map[string]string{
	"monitoring": "cloudwatch", "email": "ses", "tagging": "tag", "servicecatalog-appregistry": "servicecatalog",
	"pinpoint": "mobiletargeting", "rdsdata": "rds-data", "rdsdataapi": "rds-data", "application-insights": "applicationinsights",
	"bedrock-runtime": "bedrock", "bedrock-agent": "bedrock", "bedrock-agent-runtime": "bedrock", "s3-control": "s3",
}

// versionSuffix is the API date that Lambda and CloudFront append: GetFunction20150331v2, CreateDistribution2015_07_27.
var versionSuffix = regexp.MustCompile(`20\d\d_?[01]\d_?[0-3]\d(v\d+)?$`)

// actionOf names an operation by its IAM action. One that may take several actions keeps its own name.
func actionOf(service, operation string) string {
	service = strings.ToLower(service)
	name := cmp.Or(prefixes[service], service) + ":" + versionSuffix.ReplaceAllString(operation, "")
	if taken := actions().operations[strings.ToLower(name)]; len(taken) == 1 {
		return taken[0]
	}
	return spell(name)
}
