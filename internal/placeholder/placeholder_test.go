package placeholder

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPlaceholderIsRefusedAloneAndAsAPart(t *testing.T) {
	for _, form := range []string{
		"${X}", "${X:-a default!}", "${X:?must be set}", "${env:X}", "${{ secrets.X }}", "$${X}", "${file:/run/secrets/X}", "$X", "$$X", "$env:X",
		"$(X)", "$(cat /run/X)", "$(openssl rand -hex 32)", "`cat /run/X`", "{{X}}", "{{ X }}", "{{ .Values.X | b64enc | quote }}",
		"{{ lookup('env', 'X') }}", "{{resolve:ssm:X}}", "{% X %}", "<%= ENV['X'] %>", "%X%", "%(X)s", "%{X}", "#{X}", "#{X}#",
		"<X>", "<your X here>", "<path:kv/data/app#X>", "@X@", "@@X@@", "__X__", "{X}", "((X))", "[[X]]",
	} {
		for _, name := range []string{"X", "x", "JWT_KEY", "hmac_key", "signingKey", "K8S_HS256_KEY_2", "TIDEGATE_SIGNING_SECRET_FROM_VAULT"} {
			for _, around := range []string{"…", " …\n", `"…"`, "production-…", "…-0123456789abcdef0123456789abcdef", "a.….b", "……"} {
				if secret := strings.ReplaceAll(around, "…", strings.ReplaceAll(form, "X", name)); Check(secret) == nil {
					t.Errorf("%q is taken", secret)
				}
			}
		}
	}
	for _, secret := range []string{
		"<no value>", "<redacted>", "${}", "\ufeff${X}", "k8#Qz!v^${SUFFIX}", "k8#Qz!v^$APP_SECRET", "Zm9vYmFyYmF6${X}cXV4", "0123456789abcdef0123456789abcdef%X%",
		"REPLACE_ME_WITH_A_LONG_RANDOM_SECRET_VALUE", "/run/secrets/tidegate_signing_secret",
		"vault:kv/data/tidegate#signing", "ref+awssecrets://tidegate/signing", "op://production/tidegate/signing", "ENC[AES256_GCM,data:Zm9v,type:str]",
		"arn:aws:secretsmanager:eu-west-1:123456789012:secret:tidegate", "@Microsoft.KeyVault(VaultName=a;SecretName=b)",
	} {
		if Check(secret) == nil {
			t.Errorf("%q is taken", secret)
		}
	}
}

func TestRealSecretIsTaken(t *testing.T) {
	for _, secret := range []string{
		"", "pa$$word", "Pa$sw0rd!", "100%sure%", "a secret for tests, 32 bytes or more", "$2a$11$W2zko751KUvVy59mUTWmpOdWjpEm5qhcCZRd05GjI/sSOT.xtiHyG",
		"$Kj3hX9qLm2Vb7Np4Rt8Wc5Zd1Fg6Hs0Y", "$af39c07be1d24f58a6b3c9d0e7f1a2b4", "%Kj3hX9qLm2Vb7Np4Rt8Wc5Zd1Fg6Hs0%", "xK9$mP2%vL8$Q%nR4%wT6$yU1iO3$A%B%c",
	} {
		if Check(secret) != nil {
			t.Errorf("%q is refused", secret)
		}
	}
	const lower, upper = "abcdefghijklmnopqrstuvwxyz0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{
		lower + upper + "+/", lower + upper + "-_", lower + upper + "$%", lower + upper + "$%-_", lower + upper + "!@#$%^&*",
		lower + "!@#$%^&*(-_=+)", lower + upper + "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
	} {
		for range 1000 {
			secret := make([]byte, 32+random.IntN(33))
			for i := range secret {
				secret[i] = alphabet[random.IntN(len(alphabet))]
			}
			if Check(string(secret)) != nil {
				t.Errorf("%q is refused", secret)
			}
		}
	}
}

func TestPlaceholderInAURLIsRefused(t *testing.T) {
	for address, refused := range map[string]bool{
		"nats://node:$PW@a:4222":               true,
		"node:${PW}@a:4222":                    true,
		"nats://$(TOKEN)@a":                    true,
		"nats://node:%DB_PW%@a":                true,
		"nats://node:%24%7BPW%7D@a":            true,
		"https://a/hooks?id=1&key={{ key }}":   true,
		"nats://node:k9%24Qz%25AB%2Fx@a:4222":  false,
		"https://a/hooks?page={id}&key=k9$Qz1": false,
	} {
		if err := CheckURL(address); (err != nil) != refused {
			t.Errorf("%s: %v", address, err)
		}
	}
}
