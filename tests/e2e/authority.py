"""A company's CA, with an intermediate."""
import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def issue(title, issuer=None, names=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
    issuer_name, issuer_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    builder = x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number(),
                                      now - datetime.timedelta(days=1), now + datetime.timedelta(days=30))
    extensions = [x509.BasicConstraints(not names, None), x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                  x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
                  x509.SubjectAlternativeName(names) if names else x509.KeyUsage(*[False] * 5, True, *[False] * 3)]
    for extension in extensions:
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(issuer_key, hashes.SHA256()), key


def pem(certificate):
    return certificate.public_bytes(serialization.Encoding.PEM)


class Authority:
    def __init__(self, folder):
        root = issue("Example root")
        self.intermediate, self.folder, self.path = issue("Example issuing", root), folder, folder / "company-ca.crt"
        self.path.write_bytes(pem(root[0]))

    def sign(self, name, *hosts):
        """Writes NAME.crt, with its chain, and NAME.key. They are for loopback too."""
        certificate, key = issue(name, self.intermediate, [*map(x509.DNSName, ["localhost", *hosts]),
                                                           x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        paths = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        paths[0].write_bytes(pem(certificate) + pem(self.intermediate[0]))
        paths[1].write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                                               serialization.NoEncryption()))
        return paths
