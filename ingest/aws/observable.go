package aws

import (
	"strings"
	"sync"
)

// blindSpot is a pattern of actions whose use may leave no record in a trail of management events.
type blindSpot struct{ pattern, reason string }

const (
	dataEvent   = "its calls are data events, which CloudTrail leaves out by default"
	neverLogged = "it is checked during other calls, and CloudTrail has no event of its own for it"
	optional    = "a trail can be set to leave out its events"
	noOperation = "no API operation is known to be logged under this name"
)

// blindSpots errs towards listing an action: a wrong entry costs a finding, and a missing one advises removing
// a permission that is in use.
var blindSpots = sync.OnceValue(func() []blindSpot {
	var spots []blindSpot
	for _, group := range []struct{ reason, patterns string }{
		{dataEvent, `
			s3:GetObject* s3:PutObject* s3:DeleteObject* s3:ListBucket s3:ListBucketVersions s3:*Multipart* s3:RestoreObject
			s3-object-lambda:* s3-outposts:*Object* s3express:CreateSession s3tables:*TableData s3vectors:*Vectors
			lambda:Invoke* dynamodb:*Item dynamodb:Query dynamodb:Scan dynamodb:PartiQL* dynamodb:GetRecords
			dynamodb:GetShardIterator dax:*Item dax:Query dax:Scan ebs:*Block* cassandra:Select* cassandra:Modify*
			cognito-identity:GetId cognito-identity:GetCredentialsForIdentity cognito-identity:GetOpenIdToken* cognito-identity:UnlinkIdentity
			sqs:*Message* sqs:GetQueue* sqs:List* sns:Publish events:PutEvents ses:Send* sms-voice:Send*
			kinesis:*Record* kinesis:GetShardIterator kinesis:SubscribeToShard firehose:PutRecord* kinesisvideo:*Media*
			cloudwatch:*MetricData cloudwatch:GetMetricStatistics cloudwatch:GetMetricWidgetImage cloudwatch:ListMetrics
			bedrock:Invoke*Agent bedrock:InvokeFlow bedrock:Retrieve* bedrock:ApplyGuardrail bedrock:RenderPrompt bedrock:*AsyncInvoke
			bedrock-agentcore:* bedrock-mantle:* qbusiness:Chat* sagemaker:InvokeEndpoint* sagemaker:*Record
			states:StartSyncExecution states:GetActivityTask states:SendTask* states:InvokeHTTPEndpoint
			appconfig:GetLatestConfiguration appconfig:StartConfigurationSession servicediscovery:DiscoverInstances*
			xray:Put* xray:Get*Trace* xray:BatchGetTraces xray:GetSampling* xray:Get*Graph verifiedpermissions:IsAuthorized*
			iot:Connect iot:*Publish iot:Subscribe iot:Receive iot:*ThingShadow timestream:WriteRecords timestream:Select*
			aps:RemoteWrite aps:QueryMetrics cloudtrail-data:* ssmmessages:* ec2messages:* appsync:GraphQL neptune-db:*`},
		{neverLogged, `
			iam:PassRole iam:CreateServiceLinkedRole sts:TagSession sts:SetSourceIdentity sts:SetContext sts:GetServiceBearerToken
			logs:PutLogEvents logs:GetLogEvents logs:FilterLogEvents logs:Unmask logs:*LogDeliver* execute-api:* rds-db:connect
			ec2:CreateTags *:Tag* *:AddTags* s3:Replicate* s3:BypassGovernanceRetention s3:ObjectOwnerOverrideToBucketOwner
			elasticfilesystem:Client* es:ESHttp* aoss:*AccessAll kafka-cluster:* elasticache:Connect memorydb:Connect dsql:DbConnect*
			ecs:Poll ecs:StartTelemetrySession eks:AccessKubernetesApi lakeformation:GetDataAccess
			secretsmanager:BatchGetSecretValue vpc-lattice-svcs:* aws-portal:* apigateway:*`},
		{optional, `kms:Decrypt kms:Encrypt kms:GenerateDataKey* kms:ReEncrypt* kms:DescribeKey kms:*Grant kms:Sign kms:Verify* rds-data:*`},
	} {
		for pattern := range strings.FieldsSeq(group.patterns) {
			spots = append(spots, blindSpot{pattern, group.reason})
		}
	}
	return spots
})

// managementVerbs begin the names of operations that are logged even where they are newer than the table.
var managementVerbs = []string{"*:Create*", "*:Delete*", "*:Describe*", "*:List*", "*:Update*"}

// blindSpotOf says why no part of g is logged, if one blind spot holds it all.
func blindSpotOf(g grant) string {
	for _, spot := range blindSpots() {
		if g.inside(spot.pattern) {
			return spot.reason
		}
	}
	return ""
}

// hidden says why silence in the log proves nothing about any action of g, or returns "" if it does for some.
func hidden(g grant) string {
	if reason := blindSpotOf(g); reason != "" {
		return reason
	}
	reason := noOperation
	for _, action := range g.known() {
		if spot := blindSpotOf(grant{within: []string{action.name}}); spot != "" {
			reason = spot
		} else if action.called || anyCovers(managementVerbs, action.name) {
			return ""
		}
	}
	return reason
}

// unobservablePart lists the blind spots that g reaches into, as patterns and actions that a policy can hold.
// IAM allows no wildcard for a service, so a blind spot of all services is spelt out for the given ones. That
// loses nothing: it is tagging on creation, which comes with a logged call to that service.
func unobservablePart(g grant, services []string) []string {
	var part []string
	for _, spot := range blindSpots() {
		name, everywhere := strings.CutPrefix(spot.pattern, "*:")
		if !everywhere {
			part = append(part, g.part(spot.pattern)...)
			continue
		}
		for _, service := range services {
			part = append(part, g.part(service+":"+name)...)
		}
	}
	return part
}

// part spells what g has in common with a pattern, as patterns and actions that a policy can hold.
func (g grant) part(pattern string) []string {
	both, ok := g.intersect(grant{within: []string{pattern}})
	switch {
	case !ok || isWildcard(pattern) && len(both.known()) == 0:
		return nil
	case len(both.within) == 1 && len(both.except) == 0:
		return both.within
	}
	var names []string
	for _, action := range both.known() {
		names = append(names, action.name)
	}
	return names
}
