package credentials

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/moqt/token"
)

// maxTokenFile leaves room for UTF-16.
const maxTokenFile = 3 * token.MaxSize

// ReadToken returns the token in a file. It may be another relay's kind, so it is not parsed.
func ReadToken(name string) ([]byte, error) {
	text, err := textfile.Read(name, maxTokenFile)
	if err != nil {
		return nil, err
	}
	return TokenFrom(name, bytes.NewReader(text))
}

// TokenFrom is [ReadToken] for any source. The name is for errors.
func TokenFrom(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxTokenFile+1))
	if err == nil {
		text, err = textfile.Text(name, text, maxTokenFile)
	}
	if err != nil {
		return nil, err
	}
	switch text = bytes.TrimSpace(text); {
	case len(text) == 0:
		return nil, &textfile.Error{File: name, Err: errors.New("no token in it")}
	case bytes.ContainsRune(text, '\n'):
		// It may well be a private key, which must not be sent to anyone.
		return nil, &textfile.Error{File: name, Line: 2, Err: errors.New("a token is one line, as plait token issue prints it")}
	}
	return text, nil
}

// ReadPublicKeys reads the keys that verify tokens.
func ReadPublicKeys(names []string) ([]*token.PublicKey, error) {
	keys := make([]*token.PublicKey, len(names))
	for i, name := range names {
		text, err := textfile.Read(name, textfile.MaxSize)
		if err == nil {
			keys[i], err = token.ParsePublicKey(name, text)
		}
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// ReadPrivateKey reads a key that issues tokens.
func ReadPrivateKey(name string) (*token.PrivateKey, error) {
	text, err := textfile.Read(name, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return token.ParsePrivateKey(name, text)
}

// WriteKey writes a private key, for its owner alone, and the public one beside
// it, whose name it returns. It replaces no file, and leaves both or neither.
func WriteKey(name string, key *token.PrivateKey) (public string, err error) {
	if err := create(name, key.Marshal(), 0o600); err != nil {
		return "", err
	}
	public = name + ".pub"
	if err := create(public, key.Public().Marshal(), 0o644); err != nil {
		return "", errors.Join(err, os.Remove(name))
	}
	return public, nil
}

func create(name string, data []byte, mode os.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never replaced", name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
