//! The kubeconfig that Cluster API keeps for each Cluster.
//!
//! Whoever may make a Cluster writes it, so it names no file of ours and runs no command.

use serde_json::{Value, json};

use super::secret::{ClusterConfig, TlsClientConfig};
use super::{Access, address, parts_of};
use crate::model::application::IN_CLUSTER_SERVER;
use crate::model::fields::Fields;
use crate::model::live::secret_text;

pub struct Login {
    pub server: String,
    pub access: Access,
    /// The same, as the `config` of one of Argo CD's cluster Secrets.
    pub config: String,
}

impl Login {
    pub fn of(secret: &Value) -> Result<Self, String> {
        let text = secret_text(secret, "value").ok_or("it has no key `value`")?;
        let (_, cluster, user) = parts_of(&text, None).map_err(|why| format!("its kubeconfig {why}"))?;
        let outside =
            ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "certificate-authority"];
        if let Some(field) = outside.iter().find(|field| user.has(field) || cluster.has(field)) {
            return Err(format!("its kubeconfig has `{field}`, and only a certificate or a token written out is used"));
        }
        let server = address(cluster.text("server"))?;
        if !server.starts_with("https://") || server == IN_CLUSTER_SERVER {
            return Err("its `server` has to be the https address of another cluster".into());
        }
        let config = ClusterConfig {
            bearer_token: user.text("token").into(),
            proxy_url: cluster.text("proxy-url").into(),
            tls_client_config: TlsClientConfig {
                insecure: cluster["insecure-skip-tls-verify"] == true,
                server_name: cluster.text("tls-server-name").into(),
                ca_data: cluster.text("certificate-authority-data").into(),
                cert_data: user.text("client-certificate-data").into(),
                key_data: user.text("client-key-data").into(),
            },
            ..Default::default()
        };
        Ok(Self { config: json!(config).to_string(), access: config.access(&server, &[])?, server })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(server: &str, user: Value) -> Result<Login, String> {
        let file = json!({
            "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "b", "user": "c"}}],
            "clusters": [{"name": "b", "cluster": {"server": server}}], "users": [{"name": "c", "user": user}],
        });
        Login::of(&json!({"stringData": {"value": file.to_string()}}))
    }

    #[test]
    fn aliases_cannot_blow_a_kubeconfig_up() {
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
        assert!(parts_of(&text, None).unwrap_err().contains("aliases expand to over the limit"));
    }

    #[test]
    fn only_a_login_that_is_written_out_is_used() {
        let good = login("https://a.example.com/", json!({"token": "t"})).unwrap();
        assert_eq!((&*good.server, &*good.config), ("https://a.example.com", r#"{"bearerToken":"t"}"#));
        for user in [json!({"exec": {"command": "sh"}}), json!({"tokenFile": "/token"}), json!({"client-key": "/key"})]
        {
            assert!(login("https://a.example.com", user).is_err());
        }
        for server in ["", "http://a.example.com", "https://kubernetes.default.svc/"] {
            assert!(login(server, json!({"token": "t"})).is_err());
        }
    }
}
