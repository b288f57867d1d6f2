//! JSON text of Kubernetes objects, compressed in memory. It is never stored, so the dictionary may change.

use lz4_flex::block::{compress_with_dict, decompress_with_dict};

/// Most objects are too short to repeat themselves, but they repeat these.
const DICTIONARY: &str = concat!(
    r#"{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"annotations":{"windlass.dev/baseline":"#,
    r#""v1:synced:","windlass.dev/cluster":"v1:https://kubernetes.default.svc","windlass.dev/tool":"Directory"},"#,
    r#""finalizers":["resources-finalizer.argocd.argoproj.io"],"ownerReferences":[{"blockOwnerDeletion":true,"#,
    r#""controller":true,"kind":"ApplicationSet"}],"f:finalizers":{".":{},"f:ownerReferences":{".":{},"k:{\"uid\":\""#,
    r#""f:destination":{".":{},"f:namespace":{},"f:server":{}},"f:project":{},"f:source":{".":{},"f:path":{},"#,
    r#""f:repoURL":{},"f:targetRevision":{}},"f:syncPolicy":{".":{},"f:automated":{".":{},"f:prune":{},"f:selfHeal":{}"#,
    r#""f:status":{".":{},"f:controllerNamespace":{},"f:health":{".":{},"f:lastTransitionTime":{},"f:history":{},"#,
    r#""f:operationState":{".":{},"f:finishedAt":{},"f:message":{},"f:operation":{".":{},"f:initiatedBy":{".":{},"#,
    r#""f:retry":{".":{},"f:limit":{}},"f:revision":{}}},"f:phase":{},"f:startedAt":{},"f:syncResult":{".":{},"#,
    r#""f:reconciledAt":{},"f:resources":{},"f:sourceType":{},"f:summary":{".":{},"f:images":{}},"f:comparedTo":{"#,
    r#""spec":{"destination":{"namespace":"","server":""},"project":"default","source":{"path":"","repoURL":"https://"#,
    r#"","targetRevision":"main"},"syncPolicy":{"automated":{"prune":true,"selfHeal":true},"syncOptions":["#,
    r#""status":{"controllerNamespace":"argocd","health":{"lastTransitionTime":"","status":"Healthy"},"history":[{"#,
    r#""deployStartedAt":"","deployedAt":"","id":0,"initiatedBy":{"automated":true},"revision":"","operationState":{"#,
    r#""finishedAt":"","message":"successfully synced (all tasks run)","retry":{"limit":5},"phase":"Succeeded","#,
    r#""startedAt":"","syncResult":{"resources":[{"group":"","hookPhase":"Succeeded","kind":"ConfigMap","message":"#,
    r#""created","name":"","status":"Synced","syncPhase":"Sync","version":"v1"},"reconciledAt":"","sourceType":""#,
    r#""summary":{"images":[""]},"sync":{"comparedTo":{"kind":"ServiceAccount","apiVersion":"v1","metadata":{"name":""#,
    r#"","namespace":"","uid":"","resourceVersion":"","generation":1,"creationTimestamp":"","labels":{"#,
    r#""app.kubernetes.io/name":"","annotations":{"argocd.argoproj.io/tracking-id":""},"managedFields":[{"manager":"#,
    r#""windlass","operation":"Apply","apiVersion":"apps/v1","time":"","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"#,
    r#""f:metadata":{"f:annotations":{"f:argocd.argoproj.io/tracking-id":{}},"f:labels":{"f:app":{}}},"f:spec":{"#,
    r#""f:replicas":{},"f:selector":{},"f:template":{"f:containers":{"k:{\"name\":\"\"}":{".":{},"f:envFrom":{},"#,
    r#""f:image":{},"f:name":{},"f:ports":{"k:{\"containerPort\":80,\"protocol\":\"TCP\"}":{".":{},"f:containerPort":"#,
    r#""f:port":{},"f:targetPort":{}}},"f:readinessProbe":{"f:httpGet":{"f:requests":{"f:cpu":{},"f:memory":{}}}}},"#,
    r#""f:serviceAccountName":{}}}}}}]},"operation":"Update","spec":{"ports":[{"name":"http","protocol":"TCP","port":"#,
    r#"80,"targetPort":80}],"clusterIP":"","clusterIPs":[""],"type":"ClusterIP","sessionAffinity":"None","#,
    r#""ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","internalTrafficPolicy":"Cluster"},"status":{"#,
    r#""loadBalancer":{}}}"kind":"Deployment","replicas":1,"selector":{"matchLabels":{"template":{"spec":{"#,
    r#""containers":[{"name":"","image":"","ports":[{"containerPort":"envFrom":[{"configMapRef":{"resources":{"#,
    r#""requests":{"cpu":"","memory":"readinessProbe":{"httpGet":{"path":"/","scheme":"HTTP"},"timeoutSeconds":1,"#,
    r#""periodSeconds":10,"successThreshold":1,"failureThreshold":3},"terminationMessagePath":"/dev/termination-log","#,
    r#""terminationMessagePolicy":"File","imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","#,
    r#""terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst","serviceAccountName":"","securityContext":{},"#,
    r#""schedulerName":"default-scheduler"}},"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"#,
    r#""25%","maxSurge":"25%"}},"revisionHistoryLimit":10,"progressDeadlineSeconds":600},"status":{"#,
    r#""observedGeneration":1,"conditions":[{"type":"Available","status":"True","reason":"","message":""#,
);

pub struct Packed {
    bytes: Box<[u8]>,
    length: usize,
}

impl Packed {
    pub fn new(text: &str) -> Self {
        // A copy, because a buffer that is cut down in place leaves a hole in the heap.
        Self { bytes: compress_with_dict(text.as_bytes(), DICTIONARY.as_bytes())[..].into(), length: text.len() }
    }

    pub fn text(&self) -> String {
        let bytes = decompress_with_dict(&self.bytes, self.length, DICTIONARY.as_bytes()).ok();
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).expect("text unpacks as it was packed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_whole() {
        let mut random = fastrand::Rng::with_seed(8);
        for pieces in (0..300).chain([5000]) {
            let mut piece = || match (random.bool(), random.usize(..DICTIONARY.len())) {
                (true, start) => DICTIONARY[start..].chars().take(random.usize(..200)).collect(),
                (false, _) => random.char(..).to_string().repeat(random.usize(..9)),
            };
            let text: String = (0..pieces).map(|_| piece()).collect();
            let packed = Packed::new(&text);
            assert_eq!(packed.text(), text);
            assert!(pieces < 50 || packed.bytes.len() < text.len() / 2);
        }
    }
}
