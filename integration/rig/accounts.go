package rig

import (
	"fmt"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/volley-inference/volley/internal/testkit"
)

// Operator makes a server's settings for one account with JetStream, and
// returns a way to write credentials files for its users.
func Operator(t testing.TB) (serverConfig string, credentials func(jwt.Permissions) string) {
	t.Helper()
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		keys, err := create()
		testkit.Must(t, err)
		public, err := keys.PublicKey()
		testkit.Must(t, err)
		return keys, public
	}
	sign := func(claims jwt.Claims, keys nkeys.KeyPair) string {
		token, err := claims.Encode(keys)
		testkit.Must(t, err)
		return token
	}
	operator, operatorID := pair(nkeys.CreateOperator)
	_, systemID := pair(nkeys.CreateAccount)
	account, accountID := pair(nkeys.CreateAccount)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{
		DiskStorage:   -1,
		MemoryStorage: -1,
		Streams:       -1,
		Consumer:      -1,
		MaxAckPending: -1,
	}
	serverConfig = fmt.Sprintf(
		"operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%s: %s, %s: %s}\n",
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID,
		systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(claims, operator))

	return serverConfig, func(permissions jwt.Permissions) string {
		user, userID := pair(nkeys.CreateUser)
		claims := jwt.NewUserClaims(userID)
		claims.Permissions = permissions
		seed, err := user.Seed()
		testkit.Must(t, err)
		file, err := jwt.FormatUserConfig(sign(claims, account), seed)
		testkit.Must(t, err)
		return testkit.WriteFile(t, "user.creds", string(file))
	}
}
