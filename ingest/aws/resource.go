package aws

import (
	"slices"
	"strings"
)

// namedBy lists, by service, the request fields that name a call's resource, and what precedes that name in its
// ARN. Most management events have no resources list.
var namedBy = map[string][]struct{ field, prefix string }{
	"bedrock":        {{"modelId", "foundation-model/"}},
	"cloudtrail":     {{"name", "trail/"}, {"trailName", "trail/"}},
	"dynamodb":       {{"tableName", "table/"}},
	"ec2":            {{"instanceId", "instance/"}},
	"ecr":            {{"repositoryName", "repository/"}},
	"iam":            {{"roleName", "role/"}, {"groupName", "group/"}, {"userName", "user/"}, {"policyArn", "policy/"}},
	"kms":            {{"keyId", "key/"}},
	"lambda":         {{"functionName", "function:"}},
	"logs":           {{"logGroupName", "log-group:"}},
	"rds":            {{"dBInstanceIdentifier", "db:"}, {"dBClusterIdentifier", "cluster:"}},
	"secretsmanager": {{"secretId", "secret:"}, {"name", "secret:"}},
	"sns":            {{"topicArn", ""}},
	"sqs":            {{"queueUrl", ""}, {"queueName", ""}},
	"ssm":            {{"name", "parameter/"}, {"path", "parameter/"}},
	"states":         {{"stateMachineArn", "stateMachine:"}},
	"sts":            {{"roleArn", "role/"}},
}

func partitionOf(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

// arn spells a resource of the record's own account and region. A name that is already an ARN stays as it is.
func (t *trailRecord) arn(service, prefix, name string) string {
	region, account := t.region, t.account
	switch {
	case name == "" || strings.HasPrefix(name, "arn:"):
		return name
	case service == "s3":
		region, account = "", ""
	case service == "iam":
		region = ""
	case service == "bedrock":
		account = ""
	case service == "sqs" && strings.Count(name, "/") == 4: // https://host/account/queue
		account, name = strings.Split(name, "/")[3], lastSegment(name)
	case service == "ssm":
		name = strings.TrimPrefix(name, "/")
	}
	return "arn:" + partitionOf(t.region) + ":" + service + ":" + region + ":" + account + ":" + prefix + name
}

// appendARNs adds the resources that the call acted on.
func (t *trailRecord) appendARNs(arns []string, action string) []string {
	service, operation, _ := strings.Cut(action, ":")
	if bucket := t.request.Get("bucketName").Text(); service == "s3" && bucket != "" {
		if key := t.request.Get("key").Text(); key != "" {
			bucket += "/" + key
		}
		return append(arns, t.arn(service, "", bucket))
	}
	for _, resource := range t.resources.Items() {
		if arn := resource.Get("ARN").Text(); belongsTo(arn, service) {
			arns = append(arns, arn)
		}
	}
	if len(arns) > 0 || service == "ssm" && !strings.Contains(operation, "Parameter") {
		return arns
	}
	for _, named := range namedBy[service] {
		if name := t.request.Get(named.field).Text(); name != "" {
			return append(arns, t.arn(service, named.prefix, name))
		}
	}
	for _, instance := range t.request.Get("instancesSet", "items").Items() {
		if id := instance.Get("instanceId").Text(); id != "" {
			arns = append(arns, t.arn(service, "instance/", id))
		}
	}
	return arns
}

// belongsTo tells what a service's call acts on from what it merely involves. STS acts on IAM's roles.
func belongsTo(arn, service string) bool {
	owner := arnPart(arn, arnService)
	return owner == service || service == "sts" && owner == "iam"
}

// splitARN parts an ARN into the resource, which repeats, and the rest: an object's key, an instance's id.
func splitARN(arn string) (resource, rest string) {
	service, name := arnPart(arn, arnService), arnPart(arn, arnResource)
	kind, after, ok := strings.Cut(name, "/")
	switch {
	case !ok || slices.Contains([]string{"iam", "secretsmanager", "logs"}, service) || kind == "parameter":
		return arn, ""
	case service == "s3" || service == "ec2" || service == "ssm" && kind != "document":
		rest = name[len(kind):]
	case strings.Contains(after, "/"):
		rest = after[strings.IndexByte(after, '/'):]
	}
	return arn[:len(arn)-len(rest)], rest
}
