//! Who the caller is, and IAM's roles, users and policies.

use eksmith_core::facts::{Caller, Identity};
use eksmith_core::facts::{RoleFacts, RolePolicies};
use futures::future::try_join;
use percent_encoding::percent_decode_str;

use super::{Aws, IamAction, pairs};
use crate::Result;
use crate::error::OrAbsent;

impl Aws {
    /// A session's ARN lacks the role's path, which only IAM knows.
    pub(crate) async fn caller(&self) -> Result<Caller> {
        let reply =
            self.call(IamAction::StsGetCallerIdentity, self.sts().get_caller_identity().send()).await?;
        let (account, arn) = (reply.account.unwrap_or_default(), reply.arn.unwrap_or_default());
        let Some(role) = Identity::of_session(&arn) else {
            return Ok(Caller { account, principal: arn, path_is_guessed: false });
        };
        let known = match self.role(role.name.into()).await {
            Err(error) if error.is_denied() => self.listed_role(&role).await?,
            answer => answer?.map(|role| role.arn),
        };
        let path_is_guessed = known.is_none();
        Ok(Caller { account, principal: known.unwrap_or_else(|| role.likely_arn()), path_is_guessed })
    }

    /// PowerUserAccess, the usual policy of a single sign-on role, allows listing roles but not getting one.
    async fn listed_role(&self, role: &Identity<'_>) -> Result<Option<String>> {
        let pages = self.iam().list_roles().path_prefix(role.likely_path()).into_paginator().page_size(1000);
        match self.call(IamAction::IamListRoles, pages.items().send().try_collect()).await {
            Err(error) if error.is_denied() => Ok(None),
            roles => Ok(roles?.into_iter().find(|it| it.role_name == role.name).map(|it| it.arn)),
        }
    }

    pub(crate) async fn role(&self, name: String) -> Result<Option<RoleFacts>> {
        let reply = self
            .call(IamAction::IamGetRole, self.iam().get_role().role_name(name).send())
            .await
            .or_absent()?;
        Ok(reply.and_then(|reply| reply.role).map(|role| {
            // The policy comes URL-encoded. IAM API Reference, "GetRole".
            let document: Vec<u8> =
                percent_decode_str(role.assume_role_policy_document().unwrap_or("")).collect();
            RoleFacts {
                trust_policy: serde_json::from_slice(&document).unwrap_or_default(),
                tags: pairs(role.tags().iter().map(|tag| (Some(tag.key()), Some(tag.value())))),
                arn: role.arn,
            }
        }))
    }

    pub(crate) async fn role_policies(&self, name: String) -> Result<RolePolicies> {
        let attached = self.iam().list_attached_role_policies().role_name(&name).into_paginator();
        let (attached, inline) = try_join(
            self.call(IamAction::IamListAttachedRolePolicies, attached.items().send().try_collect()),
            self.call(
                IamAction::IamListRolePolicies,
                self.iam().list_role_policies().role_name(&name).send(),
            ),
        )
        .await?;
        Ok(RolePolicies {
            attached: attached.into_iter().filter_map(|policy| policy.policy_arn).collect(),
            has_inline: !inline.policy_names.is_empty(),
        })
    }

    pub(crate) async fn user_arn(&self, name: String) -> Result<Option<String>> {
        let reply = self
            .call(IamAction::IamGetUser, self.iam().get_user().user_name(name).send())
            .await
            .or_absent()?;
        Ok(reply.and_then(|reply| reply.user).map(|user| user.arn))
    }

    pub(crate) async fn has_policy(&self, arn: String) -> Result<bool> {
        let reply = self.call(IamAction::IamGetPolicy, self.iam().get_policy().policy_arn(arn).send()).await;
        Ok(reply.or_absent()?.is_some())
    }

    /// The ARNs of the roles in an instance profile, which is given by name or ARN.
    pub(crate) async fn instance_profile(&self, profile: String) -> Result<Option<Vec<String>>> {
        let name = profile.rsplit('/').next().unwrap_or_default();
        let request = self.iam().get_instance_profile().instance_profile_name(name).send();
        let reply = self.call(IamAction::IamGetInstanceProfile, request).await.or_absent()?;
        let profile = reply.and_then(|reply| reply.instance_profile);
        Ok(profile.map(|profile| profile.roles.into_iter().map(|role| role.arn).collect()))
    }

    pub(crate) async fn has_oidc_provider(&self, arn: String) -> Result<bool> {
        let request = self.iam().get_open_id_connect_provider().open_id_connect_provider_arn(arn).send();
        Ok(self.call(IamAction::IamGetOpenIdConnectProvider, request).await.or_absent()?.is_some())
    }
}
