# shellcheck shell=bash
# Keys and certificates for the tests of logins. They go to $PKI, and $CLIENTS is the CA that the API server trusts.

key() { # NAME TYPE
  case $2 in
    rsa*) openssl genpkey -algorithm RSA -pkeyopt "rsa_keygen_bits:${2#rsa}" ;;
    P-*) openssl genpkey -algorithm EC -pkeyopt "ec_paramgen_curve:$2" ;;
    *) openssl genpkey -algorithm "$2" ;;
  esac >"$PKI/$1.key" 2>/dev/null
}

authority() { # NAME TYPE [FLAG...]
  key "$1" "$2"
  openssl req -x509 -key "$PKI/$1.key" -subj "/CN=$1" -days 2 -out "$PKI/$1.crt" "${@:3}"
}

# Only `openssl ca` takes an exact end in every release.
sign() { # NAME ISSUER END EXTENSION
  local books=$PKI/$1.books
  mkdir "$books" && touch "$books/index" && echo "$4" >"$books/extensions"
  printf '%s\n' '[own]' "database=$books/index" "serial=$books/serial" policy=any '[any]' CN=supplied >"$books/config"
  openssl req -new -key "$PKI/$1.key" -subj "/CN=$1" -out "$books/request"
  openssl ca -batch -notext -config "$books/config" -name own -create_serial -outdir "$books" -md sha256 \
    -cert "$2.crt" -keyfile "$2.key" -startdate 20000101000000Z -enddate "$3" -extfile "$books/extensions" \
    -in "$books/request" -out "$PKI/$1.crt" 2>/dev/null
}

client() { # NAME TYPE [END]
  [[ -e $PKI/$1.crt ]] || { key "$1" "$2" && sign "$1" "$CLIENTS" "${3:-20990101000000Z}" extendedKeyUsage=clientAuth; }
}

server() { # NAME TYPE ISSUER [END]
  key "$1" "$2"
  sign "$1" "$PKI/$3" "${4:-20990101000000Z}" "subjectAltName=DNS:$1${ADDRESSES:-}"
}

# OpenSSL 3.2 and later make one only on request.
v1_client() { # NAME
  local out=(-CA "$CLIENTS.crt" -CAkey "$CLIENTS.key" -days 2 -out "$PKI/$1.crt")
  [[ ! -e $PKI/$1.crt ]] || return 0
  key "$1" rsa2048
  openssl req -x509v1 -config /dev/null -key "$PKI/$1.key" -subj "/CN=$1" "${out[@]}" 2>/dev/null ||
    openssl req -new -key "$PKI/$1.key" -subj "/CN=$1" | openssl x509 -req -set_serial 1 "${out[@]}" 2>/dev/null
  [[ $(openssl x509 -in "$PKI/$1.crt" -noout -text) == *"Version: 1 "* ]]
}

# The API server shows each NAME.test to whoever asks for that name.
servers() {
  authority root P-256
  authority root521 P-521
  ADDRESSES=,IP:127.0.0.1,IP:0.0.0.0 server local P-256 root
  server api.test rsa2048 root
  server p521.test P-521 root521
  server ed25519.test ed25519 root
  server expired.test P-256 root 20010101000000Z
  authority self.test P-256 -addext subjectAltName=DNS:self.test
  key issuer rsa2048
}

b64() { base64 <"$1" | tr -d '\n'; }
